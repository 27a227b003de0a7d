/* host.h - the one canonical spelling of where a connection goes. Every input byte is untrusted. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"

enum { HOST_MAX = 253, LABEL_MAX = 63, PORT_HTTP = 80, PORT_HTTPS = 443 };

struct host {
    /* A name in lower case without a trailing dot, or an address as address_format() writes it.
     * Never empty, and made of letters, digits and "-_.:" alone. */
    char text[HOST_MAX + 1];
    bool is_name;
    struct address address; /* unless it is a name */
};

struct destination {
    struct host host;
    uint16_t port;
};

/* Takes a name, a dotted quad, or IPv6 with or without brackets. Refuses a name that a resolver
 * could read as an address, such as "0x7f.1" or "2130706433". */
MUST_USE bool host_parse(struct slice text, struct host *out);
void host_from_address(const struct address *address, struct host *out);

/* Takes HOST[:PORT], with IPv6 in brackets. A `default_port` of 0 makes the port a must. */
MUST_USE bool destination_parse(struct slice authority, uint16_t default_port,
                                struct destination *out);
bool destination_equal(const struct destination *a, const struct destination *b);

/* Adds HOST:PORT, or HOST alone when the port is `default_port`. */
void destination_format(const struct destination *destination, uint16_t default_port,
                        struct buffer *out);
