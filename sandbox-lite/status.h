/* status.h - the exit statuses that are not a command's own, as shells and env(1) use them. */
#pragma once

#include <sys/wait.h>

enum {
    STATUS_TIMED_OUT = 124,
    STATUS_OWN_FAILURE = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128,
};

static inline int status_from_wait(int how)
{
    return WIFSIGNALED(how) ? STATUS_SIGNAL_BASE + WTERMSIG(how) : WEXITSTATUS(how);
}
