/* view.h - foresees what a path will lead to in the sandbox, once a plan's steps have run.
 * The steps' targets and sources must be free of links. It reads the host's files. */
#pragma once

#include <sys/stat.h>

#include "sandbox-lite/plan.h"

/* The index of the step whose mount will show `path`, or -1 for the sandbox's empty root. */
ptrdiff_t view_mount(const struct plan *plan, const char *path);

/* The S_IF type of what will be at `path`, or 0 for nothing. For a link, the caller gets its text
 * in *link, and frees it. No folder on the way may be a link. */
mode_t view_type(const struct plan *plan, const char *path, char **link);

/* `path` without links or dots, whether or not it will exist. A relative one starts at the root.
 * Returns NULL, with errno set, for a loop of links. */
char *view_resolve(const struct plan *plan, const char *path, bool follows_last);

/* Whether `path`, with its links followed, will be a folder that the user can enter. */
bool view_can_enter(const struct plan *plan, const char *path);
