/* address_class.h - what kind of place an address is. */
#pragma once

#include "base/address.h"

/* From the least guarded to the most. */
enum address_class {
    ADDRESS_PUBLIC,
    ADDRESS_PRIVATE,   /* private, loopback or reserved */
    ADDRESS_FORBIDDEN, /* link-local, cloud metadata, unspecified or multicast */
};

enum address_class address_classify(const struct address *address);

/* Finds the IPv4 address that a translator or relay would turn this IPv6 address into. */
MUST_USE bool address_embedded_ipv4(const struct address *address, struct address *out);

/* The address with all but its first `bits`, of 128, cleared. */
struct address address_masked(const struct address *address, unsigned bits);
