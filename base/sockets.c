#include "base/sockets.h"

#include <errno.h>

#include "base/files.h"

const struct address loopback_addresses[2] = {
    { { [10] = 0xff, 0xff, 127, 0, 0, 1 } },
    { { [15] = 1 } },
};

int socket_serve(const struct endpoint *endpoint, int type)
{
    const int on = 1;
    union socket_address name;
    socklen_t size = endpoint_to_socket(endpoint, &name);
    AUTO(drop_fd) int fd = socket(name.any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool is_stream = type == SOCK_STREAM;
    if (fd < 0 || (is_stream && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0) ||
        bind(fd, &name.any, size) != 0 || (is_stream && listen(fd, SOMAXCONN) != 0))
        return -1;
    return take_fd(&fd);
}

bool socket_lacks_ipv6(const struct endpoint *endpoint, int cause)
{
    return !address_is_ipv4(&endpoint->address) &&
           (cause == EAFNOSUPPORT || cause == EADDRNOTAVAIL);
}
