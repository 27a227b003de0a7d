#include "sandbox-lite/terminal/inner.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/files.h"
#include "sandbox-lite/tree.h"

enum { OPEN_FLAGS = O_RDWR | O_NOCTTY | O_CLOEXEC };

/* A plan with no /dev/pts of its own still gets a terminal, but one without a name. */
static int open_master(const struct plan *plan)
{
    static const char *const options[] = { "ptmxmode", "0600", NULL };
    if (plan_find(plan, STEP_DEVPTS, "/dev/pts") != NULL) {
        int master = open("/dev/pts/ptmx", OPEN_FLAGS | O_NONBLOCK);
        if (master >= 0)
            return master;
    }
    AUTO(drop_fd) int devpts = tree_new("devpts", options, MOUNT_ATTR_NOSUID);
    return devpts >= 0 ? openat(devpts, "ptmx", OPEN_FLAGS | O_NONBLOCK) : -1;
}

static bool replace_stdio(int master, unsigned stdio)
{
    AUTO(drop_fd) int device = ioctl(master, TIOCGPTPEER, OPEN_FLAGS);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if ((stdio & 1U << fd) && dup2(device, fd) != fd)
            return false;
    return true;
}

bool inner_open(struct inner *inner, const struct plan *plan, unsigned stdio, int *master,
                struct error *err)
{
    return ((*master = open_master(plan)) >= 0 && ioctl(*master, TIOCSPTLCK, &(int){ 0 }) == 0 &&
            (inner->fd = ioctl(*master, TIOCGPTPEER, OPEN_FLAGS | O_NONBLOCK)) >= 0 &&
            ioctl(inner->fd, TIOCSCTTY, 0) == 0 && replace_stdio(*master, stdio)) ||
           error_system(err, "cannot make a terminal for the command");
}

void inner_enter(const struct inner *inner, bool is_foreground)
{
    if (inner->fd < 0)
        return;
    /* The launcher reads this back, and so learns the command's pid in its own namespace. */
    fcntl(inner->fd, F_SETOWN, getpid());
    if (is_foreground)
        tcsetpgrp(inner->fd, getpid());
}

void inner_move(struct inner *inner, pid_t command, bool to_foreground)
{
    pid_t foreground = tcgetpgrp(inner->fd), own = getpgrp();
    if (!to_foreground && foreground != own) {
        inner->parked = foreground;
        tcsetpgrp(inner->fd, own);
    } else if (to_foreground && foreground == own) {
        if (inner->parked <= 0 || tcsetpgrp(inner->fd, inner->parked) != 0)
            tcsetpgrp(inner->fd, command);
    }
}
