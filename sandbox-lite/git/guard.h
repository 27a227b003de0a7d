/* guard.h - plans the covers for single paths, and records what has been covered.
 * Paths are the host's, absolute and, unless it says otherwise, free of links. */
#pragma once

#include "sandbox-lite/git/copies.h"
#include "sandbox-lite/layout.h"

enum { FOLDERS_MAX = 4000 };

struct guard {
    const struct layout *layout;
    struct plan *plan;
    struct copies copies;
    struct strings writable;            /* the sources of the writable binds */
    struct strings folders, work_trees; /* covered; the run must have made any other */
    struct strings broken;              /* folders that were not whole at the start */
    struct strings links;               /* among the submodules' folders */
    struct strings relative_hooks;      /* every core.hooksPath that depends on the work tree */
};

/* Call after the last bind. */
void guard_begin(struct guard *guard, const struct layout *layout, struct plan *plan);
void guard_free(struct guard *guard);

bool guard_can_write(const struct guard *guard, const char *path);

/* Where the plan so far shows the path, or NULL. */
char *guard_shown_at(const struct plan *plan, const char *path, unsigned flags);

/* Keeps `path`, which may hold links and starts at `folder`, as it is: read-only, or absent. */
void guard_protect(struct guard *guard, const char *folder, const char *path);

/* Shows a private, writable file in the place of one that exists. NULL if that cannot be seen. */
struct copy *guard_substitute(struct guard *guard, const char *path, struct slice bytes);

/* Gives a folder's files private, writable copies. */
void guard_substitute_folder(struct guard *guard, const char *folder, const struct strings *names);

/* The path inside of a new, empty folder. */
char *guard_add_folder(struct guard *guard, const char *name);
