#include "sandbox-lite/string_file.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"

int unnamed_file_new(const struct buffer *bytes)
{
    if (bytes->failed) {
        errno = ENOMEM;
        return -1;
    }
    AUTO(drop_fd) int fd = memfd_create("postern", MFD_CLOEXEC);
    if (fd < 0 || !fd_write_all(fd, buffer_bytes(bytes)) || lseek(fd, 0, SEEK_SET) != 0)
        return -1;
    return take_fd(&fd);
}

int string_file_new(char *const *items)
{
    AUTO(buffer_free) struct buffer all = { 0 };
    for (; items != NULL && *items != NULL; items++) {
        buffer_add_text(&all, *items);
        buffer_add_byte(&all, '\0');
    }
    return unnamed_file_new(&all);
}

bool string_file_read(int fd, struct strings *out)
{
    AUTO(buffer_free) struct buffer all = { 0 };
    if (!fd_read_all(fd, BUFFER_MAX, &all))
        return false;
    for (struct slice rest = buffer_bytes(&all); rest.len > 0;)
        strings_take(out, must_copy_slice(slice_split(&rest, '\0')));
    return true;
}
