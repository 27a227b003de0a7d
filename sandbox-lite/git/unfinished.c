#include "sandbox-lite/git/unfinished.h"

#include "base/memory.h"
#include "sandbox-lite/git/config.h"
#include "sandbox-lite/git/disk.h"

static bool has_exec_line(struct slice todo)
{
    while (todo.len > 0) {
        struct slice line = slice_split(&todo, '\n');
        while (line.len > 0 && slice_has(SLICE(" \t\r"), line.ptr[0]))
            line = slice_skip(line, 1);
        if (slice_starts_with(line, SLICE("x")) || slice_starts_with(line, SLICE("exec")))
            return true;
    }
    return false;
}

/* Git runs git-merge-NAME, which with a slash is a path in the work tree. */
static bool is_path(struct slice strategy)
{
    return slice_has(strategy, '/');
}

static bool has_path_as_strategy(struct slice text)
{
    AUTO(config_free) struct config config = { 0 };
    return !config_parse(text, &config) ||
           is_path(slice_of(config_value(&config, "options.strategy")));
}

static const struct risk {
    const char *folder, *name;
    bool (*is_present)(struct slice text);
    const char *trigger;
} risks[] = {
    { "rebase-merge", "git-rebase-todo", has_exec_line, "rebase" },
    { "rebase-merge", "strategy", is_path, "rebase" },
    { "sequencer", "todo", has_exec_line, "cherry-pick" },
    { "sequencer", "opts", has_path_as_strategy, "cherry-pick" },
};

/* Remotes from before there was a `config`. One may name a repository whose hooks a push runs. */
static const char *const remote_folders[] = { "remotes", "branches" };

static void report_risk(const char *folder, const struct risk *risk, struct timespec start,
                        struct notices *notices)
{
    AUTO(drop_memory) char *parent = must_format("%s/%s", folder, risk->folder);
    AUTO(drop_memory) char *path = must_format("%s/%s", parent, risk->name);
    AUTO(buffer_free) struct buffer text = { 0 };
    if (disk_kind(parent, risk->name) == 0 ||
        !(disk_has_changed(path, start) || disk_has_changed(parent, start)))
        return;
    if (!disk_read(path, CONFIG_MAX, &text) || risk->is_present(buffer_bytes(&text)))
        notices_warn(notices,
                     "%s names a command that git %s --continue would run; read it first, "
                     "or continue in the sandbox",
                     path, risk->trigger);
}

static void report_remotes(const char *folder, const char *name, struct timespec start,
                           struct notices *notices)
{
    AUTO(drop_memory) char *parent = must_format("%s/%s", folder, name);
    AUTO(strings_free) struct strings names = { 0 };
    if (disk_kind(folder, name) == 0)
        return;
    bool is_news = !disk_list(parent, &names) && disk_has_changed(parent, start);
    for (size_t i = 0; i < names.count && !is_news; i++) {
        AUTO(drop_memory) char *path = must_format("%s/%s", parent, names.items[i]);
        is_news = disk_has_changed(path, start) || disk_has_changed(parent, start);
    }
    if (is_news)
        notices_warn(notices,
                     "%s has changed, and git takes each file there for a remote; look at "
                     "it before you push or fetch",
                     parent);
}

void unfinished_report(const char *folder, struct timespec start, struct notices *notices)
{
    for (size_t i = 0; i < COUNT(risks); i++)
        report_risk(folder, &risks[i], start, notices);
    for (size_t i = 0; i < COUNT(remote_folders); i++)
        report_remotes(folder, remote_folders[i], start, notices);
}
