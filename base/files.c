#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

enum { READ_STEP = 4096 };

void drop_fd(int *fd)
{
    int cause = errno;
    if (*fd >= 0)
        close(take_fd(fd));
    errno = cause;
}

bool fd_read_all(int fd, size_t limit, struct buffer *out)
{
    /* Growing in steps would copy a large file several times, and touch twice its size in pages. */
    struct stat status;
    size_t expected = fstat(fd, &status) == 0 && status.st_size > 0 ? (size_t)status.st_size : 0;
    buffer_reserve(out, MIN(expected, limit) + 2 * READ_STEP);
    for (size_t total = 0; total <= limit;) {
        uint8_t *room = buffer_reserve(out, READ_STEP);
        if (room == NULL) {
            errno = ENOMEM;
            return false;
        }
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, out->capacity - out->end));
        if (got <= 0)
            return got == 0;
        buffer_commit(out, (size_t)got);
        total += (size_t)got;
    }
    errno = EFBIG;
    return false;
}

bool fd_write_all(int fd, struct slice bytes)
{
    while (bytes.len > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.ptr, bytes.len));
        if (written < 0)
            return false;
        bytes = slice_skip(bytes, (size_t)written);
    }
    return true;
}

bool file_read(const char *path, size_t limit, struct buffer *out, struct error *err)
{
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd >= 0 && fd_read_all(fd, limit, out))
        return true;
    if (errno == EFBIG)
        return error_set(err, ERR_CONFIG, "%s is larger than the limit of %zu KiB", path,
                         limit / 1024);
    return error_system(err, "cannot read %s", path);
}

bool file_replace(const char *path, struct slice bytes, mode_t mode, struct error *err)
{
    AUTO(drop_memory) char *draft = must_format("%s.XXXXXX", path);
    AUTO(drop_fd) int fd = mkostemp(draft, O_CLOEXEC);
    if (fd >= 0 && fchmod(fd, mode) == 0 && fd_write_all(fd, bytes) && fsync(fd) == 0 &&
        rename(draft, path) == 0)
        return true;
    error_system(err, "cannot write %s", path);
    if (fd >= 0)
        unlink(draft);
    return false;
}

bool folder_make(const char *path, struct error *err)
{
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return true;
    AUTO(drop_memory) char *partial = must_format("%s/", path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        if (mkdir(partial, 0700) != 0 && errno != EEXIST)
            return error_system(err, "cannot make the folder %s", partial);
    }
    return true;
}

bool path_is_within(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

char *path_expand(const char *path, const char *folder, const char *home)
{
    if (path[0] == '~' && (path[1] == '\0' || path[1] == '/'))
        return must_format("%s%s", home, path + 1);
    if (path[0] == '/')
        return must_copy(path);
    return must_format("%s/%s", strcmp(folder, "/") == 0 ? "" : folder, path);
}
