#include "sandbox-lite/terminal/outer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"

/* Opening it anew keeps O_NONBLOCK away from the descriptors that the shell shares. */
enum { OPEN_FLAGS = O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC };

/* 0 for what is not a terminal. Unlike fstat(), this sees through /dev/tty. */
static unsigned device_of(int fd)
{
    unsigned device = 0;
    return fd >= 0 && isatty(fd) && ioctl(fd, TIOCGDEV, &device) == 0 ? device : 0;
}

static int open_again(int fd)
{
    AUTO(drop_memory) char *path = must_format("/proc/self/fd/%d", fd);
    int opened = open(path, OPEN_FLAGS);
    return opened >= 0 ? opened : fcntl(fd, F_DUPFD_CLOEXEC, 0); /* another user's, as after su */
}

struct outer outer_find(void)
{
    struct outer outer = { .fd = open("/dev/tty", OPEN_FLAGS) };
    unsigned ours = device_of(outer.fd);
    for (int fd = STDERR_FILENO; fd >= STDIN_FILENO; fd--) {
        unsigned device = device_of(fd);
        if (device != 0 && outer.fd < 0) {
            outer.fd = open_again(fd);
            ours = device;
        }
        if (device != 0 && device == ours)
            outer.stdio |= 1U << fd;
    }
    return outer;
}

bool outer_is_ours(const struct outer *outer)
{
    pid_t foreground = tcgetpgrp(outer->fd);
    /* Job control applies to a controlling terminal alone. */
    return foreground >= 0 ? foreground == getpgrp() : errno == ENOTTY;
}

bool outer_is_closed(const struct outer *outer)
{
    return outer->fd < 0 || poll(&(struct pollfd){ outer->fd }, 1, 0) > 0;
}

bool settings_equal(const struct termios *a, const struct termios *b)
{
    return a->c_iflag == b->c_iflag && a->c_oflag == b->c_oflag && a->c_lflag == b->c_lflag &&
           memcmp(a->c_cc, b->c_cc, sizeof a->c_cc) == 0;
}

void outer_take(struct outer *outer, const struct termios *inner)
{
    struct termios now;
    if (tcgetattr(outer->fd, &now) != 0)
        return;
    if (!outer->is_taken)
        outer->saved = now;
    outer->is_taken = true;
    outer->raw = outer->saved;
    cfmakeraw(&outer->raw);
    outer->raw.c_cflag = outer->saved.c_cflag; /* a serial line's framing */
    if (settings_add_returns(inner))
        outer->raw.c_oflag = outer->saved.c_oflag; /* the rest of a pipeline prints here too */
    if (!settings_equal(&now, &outer->raw))
        tcsetattr(outer->fd, TCSANOW, &outer->raw);
}

void outer_release(struct outer *outer)
{
    /* If another program has set it since, then what we saved is out of date. */
    struct termios now;
    if (outer->is_taken && tcgetattr(outer->fd, &now) == 0 && settings_equal(&now, &outer->raw))
        tcsetattr(outer->fd, TCSANOW, &outer->saved);
    outer->is_taken = false;
}

void outer_close(struct outer *outer)
{
    outer_release(outer);
    drop_fd(&outer->fd);
}
