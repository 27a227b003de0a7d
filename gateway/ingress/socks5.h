/* socks5.h - decodes a client's two SOCKS5 messages, and encodes our replies (RFC 1928).
 * Does no I/O or logging. Every input byte is untrusted. */
#pragma once

#include "rules/host.h"

/* Section 6. */
enum socks5_code {
    SOCKS5_SUCCEEDED = 0,
    SOCKS5_FAILED = 1,
    SOCKS5_NOT_ALLOWED = 2,
    SOCKS5_HOST_UNREACHABLE = 4,
    SOCKS5_CONNECTION_REFUSED = 5,
    SOCKS5_BAD_COMMAND = 7,
    SOCKS5_BAD_ADDRESS_TYPE = 8,
};

/* With neither bytes consumed nor a flaw, call again from the same start with more input. */
struct socks5_result {
    size_t consumed;
    const char *flaw;      /* static text */
    enum socks5_code code; /* to answer a flawed request with */
};

bool socks5_looks_like_greeting(struct slice in);

/* It is flawed unless it offers to go without authentication. */
MUST_USE struct socks5_result socks5_parse_greeting(struct slice in);
MUST_USE struct socks5_result socks5_parse_request(struct slice in, struct destination *out);

void socks5_add_choice(struct buffer *out, bool accepts_greeting);
void socks5_add_reply(struct buffer *out, enum socks5_code code);
