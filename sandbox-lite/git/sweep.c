#include "sandbox-lite/git/sweep.h"

#include <errno.h>
#include <fcntl.h>

#include "base/files.h"
#include "base/memory.h"
#include "sandbox-lite/git/disk.h"
#include "sandbox-lite/git/keys.h"
#include "sandbox-lite/git/links.h"
#include "sandbox-lite/git/repository.h"
#include "sandbox-lite/git/unfinished.h"

/* A folder that the run made has a few settings, and checking each takes a look at all. */
enum { NEW_SETTINGS_MAX = 4000 };

struct sweep {
    struct guard *guard;
    struct timespec start;
    struct strings folders, work_trees; /* done */
    size_t visits;
};

static void warn_unchecked(const struct guard *guard, const char *path, const char *cause)
{
    notices_warn(guard->layout->notices,
                 "cannot check %s (%s); look at it before you run git here, since it could make "
                 "git run commands",
                 path, cause);
}

static bool set_aside(const struct guard *guard, const char *folder, const char *name,
                      const char *reason)
{
    AUTO(drop_memory) char *aside = disk_set_aside(folder, name);
    if (aside != NULL)
        notices_warn(guard->layout->notices, "renamed %s/%s to %s: %s", folder, name, aside,
                     reason);
    else
        notices_warn(guard->layout->notices,
                     "remove %s/%s before you run git here: %s, and it "
                     "cannot be renamed (%s)",
                     folder, name, reason, strerror(errno));
    return aside != NULL;
}

/* Git writes one only for a linked worktree. */
static void check_commondir(const struct guard *guard, const char *folder)
{
    if (disk_kind(folder, "commondir") == 0)
        return;
    AUTO(drop_memory) char *common = repository_common_of(folder);
    AUTO(drop_memory) char *line = disk_read_line(folder, "commondir");
    if (common == NULL || line == NULL || (strcmp(line, "../..") != 0 && strcmp(line, common) != 0))
        set_aside(guard, folder, "commondir", "git would take hooks and settings from elsewhere");
}

/* Git writes files wherever core.worktree says. */
static bool names_own_work_tree(const struct guard *guard, const char *folder,
                                const struct config_entry *entry)
{
    if (strcmp(entry->key, "core.worktree") != 0 || entry->value == NULL)
        return false;
    AUTO(drop_memory) char *work_tree = disk_resolve(folder, entry->value);
    if (work_tree == NULL || !guard_can_write(guard, work_tree))
        return false;
    AUTO(repository_free) struct repository repository = { 0 };
    repository_find(work_tree, &repository);
    return repository.folder != NULL && strcmp(repository.folder, folder) == 0;
}

/* Writes the harmless settings, and returns a reason that names the others, or NULL if none. */
static char *sift(const struct guard *guard, const char *folder, const char *name,
                  struct buffer *harmless)
{
    AUTO(config_free) struct config config = { 0 };
    if (!repository_read_config(folder, name, &config) || config.count > NEW_SETTINGS_MAX)
        return disk_kind(folder, name) != 0 ? must_copy("its settings cannot be checked") : NULL;
    AUTO(strings_free) struct strings others = { 0 };
    for (size_t i = 0; i < config.count; i++) {
        const struct config_entry *entry = &config.entries[i];
        if (config_is_header(entry))
            config_add_header(harmless, entry->key);
        else if (keys_is_harmless(&config, entry) || names_own_work_tree(guard, folder, entry))
            config_add_setting(harmless, entry->key, entry->value);
        else
            strings_add(&others, entry->key);
    }
    AUTO(drop_memory) char *names = copies_name_some(&others);
    return others.count > 0 ? must_format("it sets %s, which could run commands", names) : NULL;
}

static void check_config(const struct guard *guard, const char *folder, const char *name)
{
    AUTO(buffer_free) struct buffer harmless = { 0 };
    AUTO(drop_memory) char *reason = sift(guard, folder, name, &harmless);
    if (reason == NULL || !set_aside(guard, folder, name, reason) || buffer_length(&harmless) == 0)
        return;
    AUTO(drop_memory) char *path = must_format("%s/%s", folder, name);
    AUTO(drop_fd) int file = disk_open(path, O_WRONLY | O_CREAT | O_EXCL, 0666);
    if (file < 0 || !fd_write_all(file, buffer_bytes(&harmless)))
        warn_unchecked(guard, path, strerror(errno));
}

static void check_hooks(const struct guard *guard, const char *folder)
{
    AUTO(drop_memory) char *hooks = must_format("%s/hooks", folder);
    AUTO(strings_free) struct strings names = { 0 };
    bool is_harmless = disk_list(hooks, &names) || errno == ENOENT;
    for (size_t i = 0; i < names.count; i++)
        is_harmless &= slice_ends_with(slice_of(names.items[i]), SLICE(".sample"));
    if (!is_harmless)
        set_aside(guard, folder, "hooks", "the command could have written these hooks");
}

static void disarm(const struct guard *guard, const char *folder)
{
    if (disk_kind(folder, ".") == 0)
        warn_unchecked(guard, folder, strerror(errno));
    check_commondir(guard, folder);
    check_config(guard, folder, "config");
    check_config(guard, folder, "config.worktree");
    check_hooks(guard, folder);
    AUTO(drop_memory) char *info = must_format("%s/objects/info", folder);
    if (disk_kind(info, "alternates") != 0)
        notices_warn(guard->layout->notices,
                     "%s/alternates is new, and lets git read another repository's objects", info);
}

// NOLINTBEGIN(*recursion): repositories nest, and FOLDERS_MAX bounds them

static void sweep_folder(struct sweep *sweep, const char *folder);
static void sweep_work_tree(struct sweep *sweep, const char *work_tree);

static bool may_visit(struct sweep *sweep, const char *path)
{
    if (++sweep->visits == 2 * FOLDERS_MAX)
        warn_unchecked(sweep->guard, path, "the run made too many git folders");
    return sweep->visits < 2 * FOLDERS_MAX;
}

static bool may_be_git_folder(const char *folder)
{
    mode_t objects = disk_kind(folder, "objects");
    return disk_kind(folder, "HEAD") != 0 &&
           (objects == S_IFDIR || objects == S_IFLNK || disk_kind(folder, "commondir") != 0);
}

/* Looks for git folders at any depth. Git itself refuses one inside a whole one. */
static void sweep_below(struct sweep *sweep, const char *parent, const char *name)
{
    AUTO(drop_memory) char *folder = must_format("%s/%s", parent, name);
    mode_t kind = disk_kind(parent, name);
    if (kind == 0 && errno != ENOENT)
        warn_unchecked(sweep->guard, folder, strerror(errno));
    if (kind == S_IFLNK && !strings_has(&sweep->guard->links, folder))
        links_remove(parent, name, sweep->guard->layout->notices);
    if (kind != S_IFDIR || !may_visit(sweep, folder))
        return;
    if (may_be_git_folder(folder)) {
        sweep_folder(sweep, folder);
        if (repository_is_whole(folder) || disk_kind(folder, "commondir") != 0)
            return;
    }
    AUTO(strings_free) struct strings names = { 0 };
    if (!disk_list(folder, &names))
        warn_unchecked(sweep->guard, folder, strerror(errno));
    for (size_t i = 0; i < names.count; i++)
        sweep_below(sweep, folder, names.items[i]);
}

static void check_whole(const struct guard *guard, const char *folder)
{
    AUTO(drop_memory) char *common = repository_common_of(folder);
    if (!(common != NULL ? repository_has_head(folder) : repository_is_whole(folder)) &&
        !strings_has(&guard->broken, folder) && (disk_kind(folder, ".") != 0 || errno != ENOENT))
        notices_warn(guard->layout->notices,
                     "%s has lost its HEAD, objects or refs; repair it before you run git here, "
                     "which could take files in the work tree for a repository and run commands "
                     "that they name",
                     folder);
}

static void sweep_folder(struct sweep *sweep, const char *folder)
{
    struct guard *guard = sweep->guard;
    if (strings_has(&sweep->folders, folder) || !guard_can_write(guard, folder))
        return;
    strings_add(&sweep->folders, folder);
    bool is_new = !strings_has(&guard->folders, folder);
    /* All in a new folder is new, whatever its times say. */
    links_remove_new(folder, is_new ? (struct timespec){ 0 } : sweep->start,
                     guard->layout->notices);
    if (is_new)
        disarm(guard, folder);
    else
        check_whole(guard, folder);
    unfinished_report(folder, sweep->start, guard->layout->notices);
    sweep_below(sweep, folder, "modules");
    sweep_below(sweep, folder, "worktrees");
    AUTO(drop_memory) char *work_tree = is_new ? repository_work_tree_of(folder) : NULL;
    if (work_tree != NULL)
        sweep_work_tree(sweep, work_tree);
}

/* A new .git file could borrow a trusted git folder, whose settings name files in the work tree. */
static bool check_new_work_tree(const struct guard *guard, const struct repository *repository)
{
    const char *work_tree = repository->work_tree;
    mode_t kind = disk_kind(work_tree, ".git");
    if (kind == 0 && errno != ENOENT && errno != ENOTDIR)
        warn_unchecked(guard, work_tree, strerror(errno));
    if (kind == 0)
        return false;
    if (kind != S_IFDIR && !repository_points_back(repository)) {
        set_aside(guard, work_tree, ".git", "it leads to a git folder that is not its own");
        return false;
    }
    for (size_t i = 0; i < guard->relative_hooks.count; i++)
        if (disk_kind(work_tree, guard->relative_hooks.items[i]) != 0)
            notices_warn(guard->layout->notices,
                         "%s/%s is new, and git may run hooks from it (core.hooksPath); look at "
                         "it before you run git here",
                         work_tree, guard->relative_hooks.items[i]);
    return true;
}

/* `git status` runs git in every submodule that the index lists, with that one's settings. */
static void sweep_work_tree(struct sweep *sweep, const char *work_tree)
{
    struct guard *guard = sweep->guard;
    if (strings_has(&sweep->work_trees, work_tree) || !guard_can_write(guard, work_tree) ||
        !may_visit(sweep, work_tree))
        return;
    strings_add(&sweep->work_trees, work_tree);
    AUTO(repository_free) struct repository repository = { 0 };
    repository_find(work_tree, &repository);
    bool is_new = !strings_has(&guard->work_trees, work_tree);
    if ((is_new && !check_new_work_tree(guard, &repository)) || repository.folder == NULL)
        return;
    sweep_folder(sweep, repository.common);
    sweep_folder(sweep, repository.folder);
    AUTO(strings_free) struct strings submodules = { 0 };
    if (!repository_list_gitlinks(&repository, &submodules))
        warn_unchecked(guard, work_tree, "its index is malformed, or a submodule is out of reach");
    for (size_t i = 0; i < submodules.count; i++)
        sweep_work_tree(sweep, submodules.items[i]);
}

// NOLINTEND(*recursion)

void sweep_after_run(struct guard *guard, struct timespec start)
{
    struct sweep sweep = { guard, start };
    for (size_t i = 0; i < guard->folders.count; i++)
        sweep_folder(&sweep, guard->folders.items[i]);
    sweep_work_tree(&sweep, guard->layout->project);
    for (size_t i = 0; i < guard->work_trees.count; i++)
        sweep_work_tree(&sweep, guard->work_trees.items[i]);
    strings_free(&sweep.folders);
    strings_free(&sweep.work_trees);
}

void sweep_left_commondir(struct guard *guard, const char *folder)
{
    if (!guard->layout->is_dry_run)
        check_commondir(guard, folder);
}

/* One that is in use may well be the user's, so that is only mentioned, and once. */
void sweep_left_config(struct guard *guard, const char *folder, bool is_in_use)
{
    static const char name[] = "config.worktree";
    struct notices *notices = guard->layout->notices;
    AUTO(buffer_free) struct buffer harmless = { 0 };
    AUTO(drop_memory) char *reason = NULL;
    if (guard->layout->is_dry_run || disk_kind(folder, name) == 0 ||
        (reason = sift(guard, folder, name, &harmless)) == NULL)
        return;
    AUTO(drop_memory) char *fact = must_format("%s/%s: %s", folder, name, reason);
    if (!is_in_use) {
        set_aside(guard, folder, name, reason);
    } else if (!notices_recall(notices, "git-worktree-config", fact)) {
        notices_remember(notices, "git-worktree-config", fact);
        notices_warn(notices, "check that you wrote %s", fact);
    }
}
