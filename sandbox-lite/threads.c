#include "sandbox-lite/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>

#include "base/files.h"
#include "base/memory.h"

enum { PROC_FILE_MAX = 1 << 20 };

bool thread_read(pid_t id, const char *name, struct buffer *out)
{
    AUTO(drop_memory) char *path = must_format("/proc/%d/task/%d/%s", id, id, name);
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && fd_read_all(fd, PROC_FILE_MAX, out);
}

char thread_state(pid_t id)
{
    AUTO(buffer_free) struct buffer stat = { 0 };
    const char *name_end = thread_read(id, "stat", &stat) ? strrchr(buffer_text(&stat), ')') : NULL;
    return (char)(name_end != NULL ? name_end[2] : 'X');
}

static void add_process(uint64_t pid, struct threads *out)
{
    AUTO(drop_memory) char *path = must_format("/proc/%d/task", (pid_t)pid);
    DIR *folder = opendir(path);
    if (folder == NULL)
        return;
    uint64_t id;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
        if (slice_to_number(slice_of(entry->d_name), INT_MAX, &id))
            threads_add(out, (pid_t)id);
    closedir(folder);
}

static bool add_children(pid_t parent, struct threads *out)
{
    AUTO(buffer_free) struct buffer children = { 0 };
    if (!thread_read(parent, "children", &children))
        return false;
    uint64_t pid;
    for (struct slice rest = buffer_bytes(&children); rest.len > 0;)
        if (slice_to_number(slice_split(&rest, ' '), INT_MAX, &pid))
            add_process(pid, out);
    return true;
}

bool threads_list(pid_t init, struct threads *out)
{
    if (!add_children(init, out))
        return false;
    for (size_t i = 0; i < out->count; i++)
        add_children(out->ids[i], out);
    return true;
}

bool threads_has(const struct threads *threads, pid_t id)
{
    for (size_t i = 0; i < threads->count; i++)
        if (threads->ids[i] == id)
            return true;
    return false;
}

void threads_add(struct threads *threads, pid_t id)
{
    *APPEND(threads->ids, threads->count) = id;
}

void threads_free(struct threads *threads)
{
    free(threads->ids);
    *threads = (struct threads){ 0 };
}
