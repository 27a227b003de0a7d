/* store.h - the private home as the host sees it: a folder that sandboxes write, and beside it,
 * out of their reach, a record of what Postern put there.
 *
 * The record's first line gives the version of both. Each other line has three numbers in
 * hexadecimal, which are a struct mark, and then a path below the home. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/table.h"

/* All zero for a path where nothing was put. */
struct mark {
    uint64_t origin;       /* a digest that changes when the original does */
    uint64_t digest, size; /* of what was put */
};

struct store {
    int home;   /* every path below it is untrusted */
    int record; /* locked, so that parallel runs prepare the home in turn */
    struct table marks;
    bool has_changed;
};

/* Makes the home, `keep`/home, if it is missing. */
struct store *store_open(const char *keep, struct error *err);
MUST_USE bool store_save(struct store *store, struct error *err);
void store_close(struct store **store);

struct mark store_recall(const struct store *store, const char *path);
void store_mark(struct store *store, const char *path, struct mark mark);

/* Opens a folder below the home, making it and its parents. Sets errno and gives -1 on failure. */
int store_folder(const struct store *store, struct slice path);

/* For noticing changes. A sandbox that forges a collision can mislead only itself. */
uint64_t store_digest(struct slice bytes);
