/* client_hello.h - finds the server name in a TLS ClientHello (RFC 8446 4.1.2, RFC 6066 3).
 * Does no I/O, allocation or logging. Every input byte is untrusted. */
#pragma once

#include "rules/host.h"

enum { TLS_HANDSHAKE_RECORD = 0x16 };

enum hello_result {
    HELLO_NAMED,
    HELLO_UNNAMED,
    HELLO_NEED_MORE, /* call again from the same start */
    HELLO_BAD_NAME,  /* not one valid host name, given once */
    HELLO_MALFORMED, /* not TLS, or larger than CLIENT_HELLO_MAX */
};

/* The hello may span several records. Writes *name only for HELLO_NAMED. */
MUST_USE enum hello_result client_hello_parse(struct slice in, struct host *name);

/* Whether it starts as a ClientHello does, be the rest well-formed or not. */
bool client_hello_begins(struct slice in);
