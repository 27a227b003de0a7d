#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

bool error_set(struct error *err, enum error_kind kind, const char *format, ...)
{
    if (err->kind != ERR_NONE)
        return false;
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
    err->kind = kind;
    return false;
}

bool error_system(struct error *err, const char *format, ...)
{
    int cause = errno;
    char what[sizeof err->text];
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof what, format, args);
    va_end(args);
    error_set(err, ERR_SYSTEM, "%s: %s", what, strerror(cause));
    errno = cause;
    return false;
}

void report(const char *format, ...)
{
    char text[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    AUTO(buffer_free) struct buffer safe = { 0 };
    for (struct slice rest = slice_of(text); rest.len > 0;) {
        text_add_printable(&safe, slice_split(&rest, '\n'));
        buffer_add_text(&safe, "\n");
    }
    fprintf(stderr, "postern: %s", buffer_text(&safe));
}

void check_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "postern: a bug: %s is false at %s:%d; please report it\n", condition, file,
            line);
    abort();
}
