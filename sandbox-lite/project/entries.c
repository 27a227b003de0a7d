#include "sandbox-lite/project/entries.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "sandbox-lite/git/disk.h"

void entries_open(struct entries *entries, const char *path)
{
    entries->fd = disk_open(path, O_RDONLY | O_DIRECTORY, 0);
    entries->next = entries->end = 0;
}

static const struct dirent64 *next_entry(struct entries *entries)
{
    if (entries->next == entries->end) {
        ssize_t got = getdents64(entries->fd, entries->bytes, sizeof entries->bytes);
        if (got <= 0)
            return NULL;
        entries->next = 0;
        entries->end = (size_t)got;
    }
    const struct dirent64 *entry = (const void *)&entries->bytes[entries->next];
    entries->next += entry->d_reclen;
    return entry;
}

const char *entries_next(struct entries *entries, unsigned char *type)
{
    for (const struct dirent64 *entry; (entry = next_entry(entries)) != NULL;) {
        struct stat status;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        *type = entry->d_type;
        if (*type == DT_UNKNOWN &&
            fstatat(entries->fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            *type = (unsigned char)IFTODT(status.st_mode);
        if (*type != DT_UNKNOWN)
            return entry->d_name;
    }
    return NULL;
}

void entries_close(struct entries *entries)
{
    drop_fd(&entries->fd);
}

bool folder_is_closed(const struct stat *status)
{
    const mode_t needed = S_IRUSR | S_IXUSR;
    return S_ISDIR(status->st_mode) && (status->st_mode & needed) != needed &&
           status->st_uid == geteuid();
}
