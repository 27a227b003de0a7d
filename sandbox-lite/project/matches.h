/* matches.h - finds the host's paths that --hide patterns name. */
#pragma once

#include "base/table.h"
#include "sandbox-lite/plan.h"

/* Starts zeroed. Its paths exist, and are free of links. */
struct matches {
    struct strings paths;
    struct table known;
};

/* A part of a pattern is as for fnmatch(3), where a star matches a leading dot too; `**` is any
 * number of folders. Wildcards search only where the plan's binds lead, and enter no link. */
void matches_search(struct matches *matches, const char *pattern, const struct plan *plan);

void matches_add(struct matches *matches, const char *path);

/* Whether `path`, or a folder above it, is among them. */
bool matches_cover(const struct matches *matches, struct slice path);
void matches_free(struct matches *matches);
