#include "rules/address_class.h"

struct range {
    struct address prefix;
    unsigned bits;
    enum address_class class;
    size_t ipv4_at; /* the offset of an embedded IPv4 address, or 0 */
};

/* clang-format off */
#define V4(a, b, c, d, bits) { { [10] = 0xff, 0xff, a, b, c, d } }, 96 + (bits)
#define PAIR(group) (group) >> 8, (group) & 0xff
#define V6(a, b, c, d, e, f, g, h, bits) \
    { { PAIR(a), PAIR(b), PAIR(c), PAIR(d), PAIR(e), PAIR(f), PAIR(g), PAIR(h) } }, bits

/* IANA's special-purpose address registries, and the clouds' metadata services. The first range
 * that matches decides, and the last of each table matches everything. */
static const struct range ipv4_ranges[] = {
    { V4(0, 0, 0, 0, 8),          ADDRESS_FORBIDDEN }, /* "this network"; reaches loopback */
    { V4(169, 254, 0, 0, 16),     ADDRESS_FORBIDDEN }, /* link-local, and most clouds' metadata */
    { V4(100, 100, 100, 200, 32), ADDRESS_FORBIDDEN }, /* Alibaba Cloud metadata */
    { V4(168, 63, 129, 16, 32),   ADDRESS_FORBIDDEN }, /* Azure's host agent */
    { V4(192, 0, 0, 192, 32),     ADDRESS_FORBIDDEN }, /* Oracle Cloud metadata */
    { V4(224, 0, 0, 0, 4),        ADDRESS_FORBIDDEN }, /* multicast */
    { V4(255, 255, 255, 255, 32), ADDRESS_FORBIDDEN }, /* broadcast */
    { V4(127, 0, 0, 0, 8),        ADDRESS_PRIVATE },   /* loopback */
    { V4(10, 0, 0, 0, 8),         ADDRESS_PRIVATE },   /* RFC 1918 */
    { V4(172, 16, 0, 0, 12),      ADDRESS_PRIVATE },
    { V4(192, 168, 0, 0, 16),     ADDRESS_PRIVATE },
    { V4(100, 64, 0, 0, 10),      ADDRESS_PRIVATE },   /* shared, RFC 6598 */
    { V4(192, 0, 0, 0, 24),       ADDRESS_PRIVATE },   /* protocol assignments */
    { V4(192, 0, 2, 0, 24),       ADDRESS_PRIVATE },   /* documentation, RFC 5737 */
    { V4(198, 51, 100, 0, 24),    ADDRESS_PRIVATE },
    { V4(203, 0, 113, 0, 24),     ADDRESS_PRIVATE },
    { V4(192, 88, 99, 0, 24),     ADDRESS_PRIVATE },   /* 6to4 relays */
    { V4(198, 18, 0, 0, 15),      ADDRESS_PRIVATE },   /* benchmarking */
    { V4(240, 0, 0, 0, 4),        ADDRESS_PRIVATE },   /* reserved */
    { V4(0, 0, 0, 0, 0),          ADDRESS_PUBLIC },
};

static const struct range ipv6_ranges[] = {
    { V6(0, 0, 0, 0, 0, 0, 0, 0, 128),                   ADDRESS_FORBIDDEN },   /* unspecified */
    { V6(0xfe80, 0, 0, 0, 0, 0, 0, 0, 10),               ADDRESS_FORBIDDEN },   /* link-local */
    { V6(0xff00, 0, 0, 0, 0, 0, 0, 0, 8),                ADDRESS_FORBIDDEN },   /* multicast */
    { V6(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0, 64),           ADDRESS_FORBIDDEN },   /* AWS */
    { V6(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254, 128),       ADDRESS_FORBIDDEN },   /* Google Cloud */
    { V6(0xfd00, 0xc1, 0, 0, 0, 0, 0xa9fe, 0xa9fe, 128), ADDRESS_FORBIDDEN },   /* Oracle Cloud */
    { V6(0xfd00, 0xa9fe, 0xa9fe, 0, 0, 0, 0, 1, 128),    ADDRESS_FORBIDDEN },   /* Akamai */
    { V6(0xfd00, 0x42, 0, 0, 0, 0, 0, 0x42, 128),        ADDRESS_FORBIDDEN },   /* Scaleway */
    { V6(0, 0, 0, 0, 0, 0, 0, 1, 128),                   ADDRESS_PRIVATE },     /* loopback */
    { V6(0, 0, 0, 0, 0, 0, 0, 0, 96),                    ADDRESS_PRIVATE, 12 }, /* compatible */
    { V6(0, 0, 0, 0, 0xffff, 0, 0, 0, 96),               ADDRESS_PRIVATE, 12 }, /* translated */
    { V6(0x64, 0xff9b, 0, 0, 0, 0, 0, 0, 96),            ADDRESS_PUBLIC, 12 },  /* NAT64 */
    { V6(0x64, 0xff9b, 1, 0, 0, 0, 0, 0, 48),            ADDRESS_PRIVATE, 12 }, /* local NAT64 */
    { V6(0x2002, 0, 0, 0, 0, 0, 0, 0, 16),               ADDRESS_PUBLIC, 2 },   /* 6to4 */
    { V6(0x2001, 0, 0, 0, 0, 0, 0, 0, 23),               ADDRESS_PRIVATE },     /* Teredo et al. */
    { V6(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0, 32),           ADDRESS_PRIVATE },     /* documentation */
    { V6(0x3fff, 0, 0, 0, 0, 0, 0, 0, 20),               ADDRESS_PRIVATE },
    { V6(0x2000, 0, 0, 0, 0, 0, 0, 0, 3),                ADDRESS_PUBLIC },      /* global unicast */
    { V6(0, 0, 0, 0, 0, 0, 0, 0, 0),                     ADDRESS_PRIVATE },     /* local, reserved */
};
/* clang-format on */

static const struct range *find_range(const struct address *address)
{
    const struct range *range = address_is_ipv4(address) ? ipv4_ranges : ipv6_ranges;
    while (!address_in_prefix(address, &range->prefix, range->bits))
        range++;
    return range;
}

bool address_embedded_ipv4(const struct address *address, struct address *out)
{
    size_t at = address_is_ipv4(address) ? 0 : find_range(address)->ipv4_at;
    if (at != 0)
        *out = address_from_bytes((struct slice){ address->bytes + at, 4 });
    return at != 0;
}

enum address_class address_classify(const struct address *address)
{
    enum address_class own = find_range(address)->class;
    struct address ipv4;
    enum address_class inner =
        address_embedded_ipv4(address, &ipv4) ? find_range(&ipv4)->class : own;
    return inner > own ? inner : own;
}

struct address address_masked(const struct address *address, unsigned bits)
{
    struct address masked = { 0 };
    memcpy(masked.bytes, address->bytes, bits / 8);
    if (bits % 8 != 0)
        masked.bytes[bits / 8] = (uint8_t)(address->bytes[bits / 8] & (0xff00 >> bits % 8));
    return masked;
}
