/* tracked.h - answers whether git tracks a path, reading each index when it is first needed. */
#pragma once

#include "base/table.h"

/* Starts zeroed. */
struct tracked {
    struct table by_work_tree;
};

/* `path` is absolute, and free of links. An index that cannot be read tracks nothing. */
bool tracked_has(struct tracked *tracked, const char *path);
void tracked_free(struct tracked *tracked);
