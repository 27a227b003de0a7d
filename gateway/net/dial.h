/* dial.h - reaches an allowed visit's origin: resolve, guard, connect, and verify its TLS.
 * The address that the guard passed is the one dialled. Nothing else goes outwards. */
#pragma once

#include "gateway/net/stream.h"
#include "gateway/visit.h"

struct dial;

enum dial_purpose {
    DIAL_FOR_TUNNEL,
    DIAL_FOR_REQUESTS, /* in whichever version of HTTP the origin likes */
    DIAL_FOR_SWITCH,   /* HTTP that needs the origin itself: WebSocket, or HTTP/2 without TLS */
};

/* It runs in `task`, whose deadline it sets. TLS is used if the visit's question says so.
 * Returns NULL with the visit refused. */
struct dial *dial_start(struct visit *visit, struct task *task, enum dial_purpose purpose);

/* The same for a granted port of loopback: the sandbox's if the visit is to a published port, and
 * otherwise the host's. It tries the family of `first`, and then the other. */
struct dial *dial_start_loopback(struct visit *visit, struct task *task,
                                 const struct address *first);

/* Call whenever the task runs. IO_DONE gives the stream to the caller and the address to the
 * visit; IO_FAILED leaves the visit refused. */
enum io dial_advance(struct dial *dial, struct stream **out);

/* At any stage. Accepts NULL. */
void dial_free(struct dial *dial);
