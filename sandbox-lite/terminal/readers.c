#include "sandbox-lite/terminal/readers.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include <linux/major.h>

#include "base/memory.h"
#include "sandbox-lite/threads.h"

/* What is read here is the sandbox's to forge. That gains it a line, which read() would too. */

enum { WATCHED_MAX = 256 };

/* A thread that sleeps in a system call. */
struct sleeper {
    pid_t id;
    const struct stat *terminal;
    unsigned long arguments[2];
};

static bool is_terminal(const struct sleeper *sleeper, long fd)
{
    AUTO(drop_memory) char *path = must_format("/proc/%d/fd/%ld", sleeper->id, fd);
    struct stat file;
    return stat(path, &file) == 0 && S_ISCHR(file.st_mode) &&
           (file.st_rdev == sleeper->terminal->st_rdev || file.st_rdev == makedev(TTYAUX_MAJOR, 0));
}

static bool peek(const struct sleeper *sleeper, unsigned long address, void *out, size_t size)
{
    struct iovec ours = { out, size };
    struct iovec theirs = { (void *)address, size }; // NOLINT(performance-no-int-to-ptr)
    return process_vm_readv(sleeper->id, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

static bool selects_terminal(const struct sleeper *sleeper)
{
    fd_set readable = { 0 };
    size_t count = MIN(sleeper->arguments[0], FD_SETSIZE);
    if (!peek(sleeper, sleeper->arguments[1], &readable, howmany(count, NFDBITS) * sizeof(fd_mask)))
        return false;
    for (int fd = 0; fd < (int)count; fd++)
        if (FD_ISSET(fd, &readable) && is_terminal(sleeper, fd))
            return true;
    return false;
}

static bool polls_terminal(const struct sleeper *sleeper)
{
    struct pollfd watched[WATCHED_MAX];
    size_t count = MIN(sleeper->arguments[1], COUNT(watched));
    if (!peek(sleeper, sleeper->arguments[0], watched, count * sizeof watched[0]))
        return false;
    for (size_t i = 0; i < count; i++)
        if ((watched[i].events & (POLLIN | POLLRDNORM)) && is_terminal(sleeper, watched[i].fd))
            return true;
    return false;
}

/* proc(5): an epoll instance has a line "tfd: FD events: MASK ..." for each descriptor. */
static bool epolls_terminal(const struct sleeper *sleeper)
{
    static const char fd_label[] = "tfd:", mask_label[] = " events:";
    AUTO(drop_memory) char *name = must_format("fdinfo/%d", (int)sleeper->arguments[0]);
    AUTO(buffer_free) struct buffer info = { 0 };
    if (!thread_read(sleeper->id, name, &info))
        return false;
    char *rest = strstr(buffer_text(&info), fd_label);
    for (size_t i = 0; rest != NULL && i < WATCHED_MAX; i++, rest = strstr(rest, fd_label)) {
        long fd = strtol(rest + strlen(fd_label), &rest, 10);
        if (strncmp(rest, mask_label, strlen(mask_label)) == 0 &&
            (strtoul(rest + strlen(mask_label), NULL, 16) & EPOLLIN) && is_terminal(sleeper, fd))
            return true;
    }
    return false;
}

static const struct {
    long call;
    bool (*awaits_terminal)(const struct sleeper *sleeper);
} waits[] = {
    { SYS_pselect6, selects_terminal },
    { SYS_ppoll, polls_terminal },
    { SYS_epoll_pwait, epolls_terminal },
    { SYS_epoll_pwait2, epolls_terminal },
#ifdef SYS_select /* newer architectures have none of these */
    { SYS_select, selects_terminal },
    { SYS_poll, polls_terminal },
    { SYS_epoll_wait, epolls_terminal },
    { SYS_restart_syscall, polls_terminal }, /* a poll() that was stopped and went on */
#endif
};

static bool awaits_terminal(pid_t id, const struct stat *terminal)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    /* One that we may not look into is taken to wait, unless it is only starting or ending. */
    if (!thread_read(id, "syscall", &text))
        return thread_state(id) == 'S';
    char *rest;
    long call = strtol(buffer_text(&text), &rest, 10);
    if (*rest != ' ')
        return false; /* "running" */
    struct sleeper sleeper = { id, terminal };
    for (size_t i = 0; i < COUNT(sleeper.arguments); i++)
        sleeper.arguments[i] = strtoul(rest, &rest, 16);
    for (size_t i = 0; i < COUNT(waits); i++)
        if (waits[i].call == call)
            return waits[i].awaits_terminal(&sleeper);
    return false;
}

bool readers_are_waiting(int terminal, pid_t init)
{
    if (poll(&(struct pollfd){ terminal, POLLIN }, 1, 0) > 0)
        return false; /* the last line is still unread */
    /* Readers take turns, so even a read of nothing would block while another read() does. */
    if (read(terminal, &(char){ 0 }, 0) < 0)
        return true;
    struct stat status;
    AUTO(threads_free) struct threads threads = { 0 };
    if (fstat(terminal, &status) != 0 || !threads_list(init, &threads))
        return true;
    for (size_t i = 0; i < threads.count; i++)
        if (awaits_terminal(threads.ids[i], &status))
            return true;
    return false;
}
