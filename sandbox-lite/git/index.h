/* index.h - the paths in git's index, versions 2 to 4 (gitformat-index(5)).
 * Does no I/O, and checks no checksum. Every input byte is untrusted. */
#pragma once

#include "base/buffer.h"

enum { INDEX_MAX = 512 * 1024 * 1024, SHA1_SIZE = 20, SHA256_SIZE = 32 };

struct git_index_entry {
    uint32_t name_start, name_length; /* in the index's `names` */
    bool is_gitlink;                  /* a submodule, which git enters to ask for its status */
    bool is_tracked;                  /* not deleted, and more than `git add --intent-to-add` */
};

/* Starts zeroed. */
struct git_index {
    struct git_index_entry *entries;
    size_t count;
    struct buffer names;
    /* A split index holds changes to the file sharedindex.HASH. These borrow from the input. */
    struct slice shared_hash, bitmaps;
};

MUST_USE bool git_index_parse(struct slice bytes, size_t hash_size, struct git_index *out);

/* Applies a split index to the shared one that it names. */
MUST_USE bool git_index_merge(struct git_index *shared, const struct git_index *split);

struct slice git_index_name(const struct git_index *index, size_t position);
void git_index_free(struct git_index *index);
