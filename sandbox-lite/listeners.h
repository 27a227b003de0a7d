/* listeners.h - the sockets that init opens inside the sandbox, for the host to serve. */
#pragma once

#include <stddef.h>

enum listener_kind {
    LISTENER_CAPTURE, /* outward TCP arrives here; SO_ORIGINAL_DST tells where it was going */
    LISTENER_DNS,     /* a UDP socket, or a listening TCP socket */
    LISTENER_PROXY,   /* on LOOPBACK_IPV4 and PORT_GATEWAY, when there is no capture */
};

enum { LISTENERS_MAX = 8 };

/* All are non-blocking. */
struct listeners {
    size_t count;
    enum listener_kind kinds[LISTENERS_MAX];
    int fds[LISTENERS_MAX];
    int capture_errno; /* why there is no capture, or 0 */
};
