/* entries.h - reads the entries of a folder that a sandbox may have filled, following no link. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/stat.h>

struct entries {
    int fd;
    size_t next, end;
    _Alignas(struct dirent64) char bytes[32 * 1024];
};

/* `path` is absolute. If it cannot be opened, `fd` is -1 and there are no entries. */
void entries_open(struct entries *entries, const char *path);

/* The next name but "." and "..", or NULL. *type becomes a DT_ value, never DT_UNKNOWN. */
const char *entries_next(struct entries *entries, unsigned char *type);
void entries_close(struct entries *entries);

/* Whether it is a folder of the user's that the user cannot search. The command could have closed
 * it, and could open it again. */
bool folder_is_closed(const struct stat *status);
