#include "sandbox-lite/git/tracked.h"

#include "base/memory.h"
#include "sandbox-lite/git/disk.h"
#include "sandbox-lite/git/repository.h"

struct listing {
    struct repository repository;
    struct git_index index;
    struct table names; /* borrowed from the index */
};

static void listing_free(void *pointer)
{
    struct listing *listing = pointer;
    table_free(&listing->names, NULL);
    git_index_free(&listing->index);
    repository_free(&listing->repository);
    free(listing);
}

static struct listing *load(struct tracked *tracked, const char *work_tree)
{
    struct listing *listing = must_alloc(sizeof *listing);
    struct git_index *index = &listing->index;
    repository_find(work_tree, &listing->repository);
    if (listing->repository.folder != NULL && repository_read_index(&listing->repository, index))
        for (size_t i = 0; i < index->count; i++)
            if (index->entries[i].is_tracked)
                must_succeed(table_put(&listing->names, git_index_name(index, i), listing));
    must_succeed(
        table_put(&tracked->by_work_tree, slice_of(listing->repository.work_tree), listing));
    return listing;
}

bool tracked_has(struct tracked *tracked, const char *path)
{
    AUTO(drop_memory) char *folder = must_copy(path);
    for (char *slash; (slash = strrchr(folder, '/')) != NULL && slash != folder;) {
        *slash = '\0';
        struct listing *listing = table_find(&tracked->by_work_tree, slice_of(folder));
        if (listing == NULL && disk_kind(folder, ".git") != 0)
            listing = load(tracked, folder);
        if (listing != NULL)
            return table_find(&listing->names, slice_of(path + strlen(folder) + 1)) != NULL;
    }
    return false;
}

void tracked_free(struct tracked *tracked)
{
    table_free(&tracked->by_work_tree, listing_free);
}
