#include "sandbox-lite/home/graft.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/memory.h"
#include "sandbox-lite/home/untrusted.h"
#include "sandbox-lite/tree.h"

/* One folder, in the stand-in and in the private home. */
struct level {
    const struct plan *plan;
    const char *path;
    int from, to;
};

static bool move_entries(const struct level *level, struct error *err);

static bool leads_to_writable(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->index.mount_count; i++) {
        const struct step *step = &plan->steps[plan->index.mounts[i]];
        if ((step->flags & STEP_WRITABLE) && path_is_within(step->target, path))
            return true;
    }
    return false;
}

/* The way to the project is pinned, so that its covers stay where the plan says they are. */
static int make_folder(const struct level *level, const char *name, const char *path)
{
    AUTO(drop_fd) int folder = untrusted_make(level->to, name, S_IFDIR);
    if (folder < 0 || !leads_to_writable(level->plan, path))
        return take_fd(&folder);
    AUTO(drop_fd) int pin = tree_copy(folder, "", AT_EMPTY_PATH, 0);
    return pin >= 0 && tree_move(pin, folder, "", MOVE_MOUNT_T_EMPTY_PATH) ? take_fd(&pin) : -1;
}

// NOLINTNEXTLINE(*recursion)
static bool move_entry(const struct level *level, const char *name, const char *path,
                       struct error *err)
{
    AUTO(drop_fd) int from = untrusted_open(level->from, name, O_PATH);
    struct statx status;
    if (from < 0 || statx(from, "", AT_EMPTY_PATH, STATX_TYPE, &status) != 0)
        return false;
    if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) {
        /* Covers may be stacked on this very place. The topmost is all that could be seen. */
        AUTO(drop_fd) int point = untrusted_make(level->to, name, status.stx_mode);
        return point >= 0 && tree_move(from, point, "", MOVE_MOUNT_T_EMPTY_PATH);
    }
    if (S_ISLNK(status.stx_mode)) {
        AUTO(drop_memory) char *text = link_text(level->from, name);
        return text != NULL && untrusted_link(level->to, name, text);
    }
    AUTO(drop_fd) int to = make_folder(level, name, path);
    return to >= 0 && move_entries(&(struct level){ level->plan, path, from, to }, err);
}

static bool move_entries(const struct level *level, struct error *err) // NOLINT(*recursion)
{
    AUTO(listing_close) DIR *listing = listing_open(level->from, ".");
    for (const struct dirent *entry; (entry = listing_next(listing)) != NULL;) {
        AUTO(drop_memory) char *path = must_format("%s/%s", level->path, entry->d_name);
        if (!move_entry(level, entry->d_name, path, err))
            return error_system(err, "cannot set up %s in the private home", path);
    }
    return listing != NULL;
}

bool graft(const struct plan *plan, const struct step *step, int tree, struct error *err)
{
    AUTO(drop_fd) int stand_in = open(step->target, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return (stand_in >= 0 && tree_move(tree, stand_in, "", MOVE_MOUNT_T_EMPTY_PATH) &&
            move_entries(&(struct level){ plan, step->target, stand_in, tree }, err)) ||
           error_system(err, "cannot put the private home at %s", step->target);
}
