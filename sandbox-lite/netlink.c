#include "sandbox-lite/netlink.h"

#include <errno.h>
#include <stdalign.h>

bool netlink_ask(int fd, const void *messages, size_t size)
{
    if (send(fd, messages, size, 0) < 0)
        return false;
    /* The kernel has answered by now, in order: with the first error, or else with the ack. */
    alignas(struct nlmsghdr) char reply[4096];
    ssize_t got = recv(fd, reply, sizeof reply, MSG_DONTWAIT);
    return got > 0 && mnl_cb_run(reply, (size_t)got, 0, 0, NULL, NULL) != MNL_CB_ERROR;
}
