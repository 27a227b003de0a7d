/* The memo has a line for each fact: the format's version, the kind and the escaped text. Runs only
 * ever append to it, so several can do so at once. */
#include "sandbox-lite/notices.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/text.h"

enum { MEMO_VERSION = 1, MEMO_MAX = 16 * 1024 * 1024 };

static void keep(struct notices *notices, struct slice line)
{
    if (table_find(&notices->remembered, line) != NULL)
        return;
    char *copy = must_copy_slice(line);
    must_succeed(table_put(&notices->remembered, slice_of(copy), copy));
}

bool notices_load(struct notices *notices, const char *memo_path, struct error *err)
{
    notices->memo_path = must_copy(memo_path);
    AUTO(buffer_free) struct buffer memo = { 0 };
    struct error cause = { 0 };
    if (!file_read(memo_path, MEMO_MAX, &memo, &cause) && errno != ENOENT && errno != ENOTDIR)
        return error_set(err, cause.kind, "%s", cause.text);
    for (struct slice rest = buffer_bytes(&memo); rest.len > 0;)
        keep(notices, slice_split(&rest, '\n'));
    return true;
}

PRINTF(2, 0) static void add_line(struct notices *notices, const char *format, va_list args)
{
    AUTO(drop_memory) char *text = NULL;
    must_succeed(vasprintf(&text, format, args) >= 0);
    AUTO(buffer_free) struct buffer line = { 0 };
    text_add_printable(&line, slice_of(text));
    strings_add(&notices->lines, buffer_text(&line));
}

void notices_note(struct notices *notices, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!notices->is_quiet)
        add_line(notices, format, args);
    va_end(args);
}

void notices_warn(struct notices *notices, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_line(notices, format, args);
    va_end(args);
}

static void add_fact(struct buffer *out, const char *kind, const char *text)
{
    buffer_format(out, "%d %s ", MEMO_VERSION, kind);
    text_add_printable(out, slice_of(text));
    must_succeed(!out->failed);
}

bool notices_recall(const struct notices *notices, const char *kind, const char *text)
{
    AUTO(buffer_free) struct buffer fact = { 0 };
    add_fact(&fact, kind, text);
    return table_find(&notices->remembered, buffer_bytes(&fact)) != NULL;
}

void notices_remember(struct notices *notices, const char *kind, const char *text)
{
    AUTO(buffer_free) struct buffer fact = { 0 };
    add_fact(&fact, kind, text);
    if (table_find(&notices->remembered, buffer_bytes(&fact)) == NULL)
        strings_add(&notices->unsaved, buffer_text(&fact));
    keep(notices, buffer_bytes(&fact));
}

bool notices_is_news(struct notices *notices, const char *kind, const char *text)
{
    if (notices->is_quiet || notices_recall(notices, kind, text))
        return false;
    notices_remember(notices, kind, text);
    return true;
}

void notices_print(struct notices *notices)
{
    for (size_t i = 0; i < notices->lines.count; i++)
        report("%s", notices->lines.items[i]);
    strings_free(&notices->lines);
}

bool notices_save(struct notices *notices, struct error *err)
{
    if (notices->memo_path == NULL || notices->unsaved.count == 0)
        return true;
    AUTO(buffer_free) struct buffer lines = { 0 };
    for (size_t i = 0; i < notices->unsaved.count; i++)
        buffer_format(&lines, "%s\n", notices->unsaved.items[i]);
    strings_free(&notices->unsaved);
    AUTO(drop_fd) int fd = -1;
    fd = open(notices->memo_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    return (fd >= 0 && fd_write_all(fd, buffer_bytes(&lines))) ||
           error_system(err, "cannot write %s", notices->memo_path);
}

void notices_free(struct notices *notices)
{
    strings_free(&notices->lines);
    strings_free(&notices->unsaved);
    table_free(&notices->remembered, free);
    free(TAKE(notices->memo_path));
}
