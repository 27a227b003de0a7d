#include "sandbox-lite/home/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "sandbox-lite/home/untrusted.h"

#define VERSION_LINE "postern home 1"

struct entry {
    struct mark mark;
    char path[];
};

/* FNV-1a. */
uint64_t store_digest(struct slice bytes)
{
    uint64_t digest = 0xcbf29ce484222325;
    for (size_t i = 0; i < bytes.len; i++)
        digest = (digest ^ bytes.ptr[i]) * 0x100000001b3;
    return digest;
}

struct mark store_recall(const struct store *store, const char *path)
{
    const struct entry *entry = table_find(&store->marks, slice_of(path));
    return entry != NULL ? entry->mark : (struct mark){ 0 };
}

void store_mark(struct store *store, const char *path, struct mark mark)
{
    struct mark earlier = store_recall(store, path);
    if (memcmp(&earlier, &mark, sizeof mark) == 0 || strchr(path, '\n') != NULL)
        return;
    store->has_changed = true;
    free(table_remove(&store->marks, slice_of(path)));
    if (mark.origin == 0)
        return;
    struct entry *entry = must_alloc(sizeof *entry + strlen(path) + 1);
    entry->mark = mark;
    memcpy(entry->path, path, strlen(path) + 1);
    must_succeed(table_put(&store->marks, slice_of(entry->path), entry));
}

static bool load(struct store *store, struct slice text)
{
    if (text.len > 0 && !slice_equal(slice_split(&text, '\n'), SLICE(VERSION_LINE)))
        return false;
    while (text.len > 0) {
        AUTO(drop_memory) char *line = must_copy_slice(slice_split(&text, '\n'));
        char *rest = line;
        struct mark mark;
        mark.origin = strtoull(rest, &rest, 16);
        mark.digest = strtoull(rest, &rest, 16);
        mark.size = strtoull(rest, &rest, 16);
        if (rest[0] == ' ')
            store_mark(store, rest + 1, mark);
    }
    store->has_changed = false;
    return true;
}

struct store *store_open(const char *keep, struct error *err)
{
    AUTO(store_close) struct store *store = must_alloc(sizeof *store);
    AUTO(drop_fd) int folder = open(keep, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO(buffer_free) struct buffer text = { 0 };
    store->home = -1;
    store->record = openat(folder, "home-record", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (store->record < 0 || flock(store->record, LOCK_EX) != 0 ||
        !fd_read_all(store->record, BUFFER_MAX, &text) ||
        (store->home = untrusted_make(folder, "home", S_IFDIR)) < 0) {
        error_system(err, "cannot open the private home in %s", keep);
        return NULL;
    }
    if (!load(store, buffer_bytes(&text))) {
        error_set(err, ERR_CONFIG,
                  "the private home in %s is from another version of Postern; use that version, "
                  "or move the folder away to start afresh",
                  keep);
        return NULL;
    }
    store->has_changed = buffer_length(&text) == 0;
    return TAKE(store);
}

/* In place, since the file is also the lock. A line lost in a crash costs one needless copy. */
bool store_save(struct store *store, struct error *err)
{
    if (!store->has_changed)
        return true;
    AUTO(buffer_free) struct buffer text = { 0 };
    buffer_add_text(&text, VERSION_LINE "\n");
    size_t position = 0;
    for (const struct entry *entry; (entry = table_next(&store->marks, &position)) != NULL;)
        buffer_format(&text, "%" PRIx64 " %" PRIx64 " %" PRIx64 " %s\n", entry->mark.origin,
                      entry->mark.digest, entry->mark.size, entry->path);
    must_succeed(!text.failed);
    return (lseek(store->record, 0, SEEK_SET) == 0 &&
            fd_write_all(store->record, buffer_bytes(&text)) &&
            ftruncate(store->record, (off_t)buffer_length(&text)) == 0) ||
           error_system(err, "cannot write the private home's record");
}

void store_close(struct store **store)
{
    if (*store == NULL)
        return;
    drop_fd(&(*store)->home);
    drop_fd(&(*store)->record);
    table_free(&(*store)->marks, free);
    free(TAKE(*store));
}

int store_folder(const struct store *store, struct slice path)
{
    int folder = fcntl(store->home, F_DUPFD_CLOEXEC, 0);
    while (folder >= 0 && path.len > 0) {
        AUTO(drop_fd) int parent = folder;
        AUTO(drop_memory) char *name = must_copy_slice(slice_split(&path, '/'));
        folder = untrusted_make(parent, name, S_IFDIR);
    }
    return folder;
}
