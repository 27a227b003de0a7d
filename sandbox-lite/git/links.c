#include "sandbox-lite/git/links.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "sandbox-lite/git/disk.h"

static const char *const written_folders[] = {
    "logs", "refs", "reftable", "info", "rebase-merge", "rebase-apply", "sequencer", "rr-cache",
};

void links_remove(const char *folder, const char *name, struct notices *notices)
{
    AUTO(drop_fd) int fd = disk_open(folder, O_PATH | O_DIRECTORY, 0);
    char target[PATH_MAX] = "";
    if (fd >= 0 && readlinkat(fd, name, target, sizeof target - 1) > 0 &&
        strcmp(name, "HEAD") == 0 && slice_starts_with(slice_of(target), SLICE("refs/")) &&
        strstr(target, "..") == NULL)
        return; /* as git writes it with core.preferSymlinkRefs */
    if (fd >= 0 && unlinkat(fd, name, 0) == 0)
        notices_warn(notices, "removed %s/%s, since git would follow this new link to %s", folder,
                     name, target);
    else
        notices_warn(notices,
                     "remove %s/%s before you run git here, which would follow this new "
                     "link; Postern cannot (%s)",
                     folder, name, strerror(errno));
}

static bool is_written_by_git(const char *name)
{
    for (size_t i = 0; i < COUNT(written_folders); i++)
        if (strcmp(name, written_folders[i]) == 0)
            return true;
    return false;
}

/* Moving a folder leaves the times of all within it as they were. */
static bool is_new(const char *top, const char *folder, const char *name, struct timespec start)
{
    AUTO(drop_memory) char *path = must_format("%s/%s", folder, name);
    for (; strlen(path) > strlen(top); *strrchr(path, '/') = '\0')
        if (disk_has_changed(path, start))
            return true;
    return false;
}

// NOLINTNEXTLINE(*recursion): it ends with ENAMETOOLONG
static void look_in(const char *top, const char *folder, struct timespec start,
                    struct notices *notices)
{
    AUTO(strings_free) struct strings links = { 0 }, folders = { 0 };
    if (!disk_list_by_kind(folder, &links, &folders, NULL) && errno != ENOENT)
        notices_warn(notices, "cannot check %s (%s); look for links in it before you run git here",
                     folder, strerror(errno));
    for (size_t i = 0; i < links.count; i++)
        if (is_new(top, folder, links.items[i], start))
            links_remove(folder, links.items[i], notices);
    for (size_t i = 0; i < folders.count; i++) {
        AUTO(drop_memory) char *below = must_format("%s/%s", folder, folders.items[i]);
        if (folder != top || is_written_by_git(folders.items[i]))
            look_in(top, below, start, notices);
    }
}

void links_remove_new(const char *folder, struct timespec start, struct notices *notices)
{
    look_in(folder, folder, start, notices);
}
