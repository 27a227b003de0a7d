#include "sandbox-lite/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "sandbox-lite/tree.h"

/* Postern's own are all closed on exec. A folder or a socket would lead out of the sandbox. */
static bool may_pass(int fd)
{
    struct stat status;
    return fcntl(fd, F_GETFD) == 0 && !(fcntl(fd, F_GETFL) & O_PATH) && fstat(fd, &status) == 0 &&
           (S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode));
}

bool descriptors_sift(struct descriptors *kept, int channel, int loans, struct error *err)
{
    DIR *folder = opendir("/proc/self/fd");
    if (folder == NULL)
        return error_system(err, "cannot list /proc/self/fd; is /proc mounted?");
    int first_unseen = 0;
    bool is_done = true;
    uint64_t number;
    for (const struct dirent *entry; is_done && (entry = readdir(folder)) != NULL;) {
        if (!slice_to_number(slice_of(entry->d_name), INT_MAX, &number))
            continue;
        int fd = (int)number;
        if (fd <= STDERR_FILENO || may_pass(fd))
            *APPEND(kept->items, kept->count) = (struct descriptor){ fd, -1, -1 };
        else if (fd != channel && fd != loans && fd != dirfd(folder))
            continue;
        /* By ranges, so that a listing cut short leaves nothing open. */
        is_done = fd == first_unseen || close_range(first_unseen, fd - 1, 0) == 0;
        first_unseen = fd + 1;
    }
    closedir(folder);
    return (is_done && close_range(first_unseen, INT_MAX, 0) == 0) ||
           error_system(err, "cannot close the launcher's descriptors");
}

static int open_sealed(int fd, const struct stat *file)
{
    AUTO(drop_memory) char *link = must_format("/proc/self/fd/%d", fd);
    char path[PATH_MAX] = { 0 };
    if (readlink(link, path, sizeof path - 1) < 0)
        return -1;
    AUTO(drop_fd) int tree = tree_copy(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, MOUNT_ATTR_RDONLY);
    struct stat found;
    if (tree < 0 || fstat(tree, &found) != 0 || found.st_dev != file->st_dev ||
        found.st_ino != file->st_ino)
        return -1;
    AUTO(drop_memory) char *tree_link = must_format("/proc/self/fd/%d", tree);
    return open(tree_link, O_RDONLY | O_CLOEXEC);
}

static void seal(struct descriptor *item)
{
    struct stat file;
    if (fstat(item->fd, &file) != 0 || !S_ISREG(file.st_mode) ||
        (fcntl(item->fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
        return;
    AUTO(drop_fd) int copy = open_sealed(item->fd, &file);
    AUTO(drop_fd) int original = fcntl(item->fd, F_DUPFD_CLOEXEC, 0);
    item->start = lseek(item->fd, 0, SEEK_CUR);
    if (copy >= 0 && original >= 0 && lseek(copy, item->start, SEEK_SET) == item->start &&
        dup2(copy, item->fd) == item->fd) {
        item->original = take_fd(&original);
        item->copy = take_fd(&copy);
    }
}

void descriptors_seal(struct descriptors *kept)
{
    for (size_t i = 0; i < kept->count; i++)
        seal(&kept->items[i]);
}

/* As in /dev/fd/63, a shell's <&3, or make's --jobserver-auth=3,4. */
static bool names(const char *text, int fd)
{
    static const char *const leads[] = { "/dev/fd/", "/proc/self/fd/",    "<&",
                                         ">&",       "--jobserver-auth=", "--jobserver-fds=" };
    for (size_t i = 0; i < COUNT(leads); i++) {
        for (char *rest = strstr(text, leads[i]); rest != NULL; rest = strstr(rest, leads[i])) {
            if (strtol(rest + strlen(leads[i]), &rest, 10) == fd ||
                (leads[i][0] == '-' && *rest == ',' && strtol(rest + 1, NULL, 10) == fd))
                return true;
        }
    }
    return false;
}

void descriptors_close_unnamed(struct descriptors *kept, const struct strings *arguments,
                               const struct strings *environment)
{
    for (struct descriptor *item = kept->items; item < kept->items + kept->count; item++) {
        bool is_named = item->fd <= STDERR_FILENO;
        for (size_t i = 0; !is_named && i < arguments->count; i++)
            is_named = names(arguments->items[i], item->fd);
        /* An exported shell function's redirections say nothing about this command. */
        for (size_t i = 0; !is_named && i < environment->count; i++)
            is_named = !slice_starts_with(slice_of(environment->items[i]), SLICE("BASH_FUNC_")) &&
                       names(environment->items[i], item->fd);
        if (!is_named) {
            drop_fd(&item->fd);
            drop_fd(&item->original);
            drop_fd(&item->copy);
        }
    }
}

void descriptors_let_go(const struct descriptors *kept)
{
    for (size_t i = 0; i < kept->count; i++)
        drop_fd(&kept->items[i].fd);
}

void descriptors_finish(struct descriptors *kept)
{
    for (const struct descriptor *item = kept->items; item < kept->items + kept->count; item++) {
        off_t end = item->copy >= 0 ? lseek(item->copy, 0, SEEK_CUR) : item->start;
        if (end != item->start)
            lseek(item->original, end, SEEK_SET);
    }
    free(kept->items);
    *kept = (struct descriptors){ 0 };
}
