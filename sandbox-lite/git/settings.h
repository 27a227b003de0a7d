/* settings.h - covers git's configuration files, and the hooks, included files and programs that
 * they name. Every includeIf counts, since a branch or a remote may come to satisfy it. */
#pragma once

#include "sandbox-lite/git/guard.h"

/* What a configuration names. A relative path starts at each work tree that it applies to. */
struct named_paths {
    struct strings hooks, programs;
    bool has_worktree_config; /* extensions.worktreeConfig */
    unsigned file_count;
};

void named_paths_free(struct named_paths *named);

/* The system's and the user's files, which may be links into the project. */
void settings_cover_global(struct guard *guard, struct named_paths *named);

/* A git folder's `config` or `config.worktree`, which gets a private copy if it exists. */
void settings_cover_file(struct guard *guard, const char *folder, const char *name,
                         struct named_paths *named);

void settings_cover_named(struct guard *guard, const char *start, const struct named_paths *named);

/* A folder of hooks, and what its links lead to. */
void settings_cover_hooks(struct guard *guard, const char *start, const char *path);
