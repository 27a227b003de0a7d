/* farewell.h - closes a stream without losing what was last written to it. */
#pragma once

#include "gateway/net/stream.h"

enum farewell {
    FAREWELL_QUICK,  /* the peer has said all that it had to */
    FAREWELL_LINGER, /* it may still be sending, and a reset would erase our reply: RFC 9112 9.6 */
    FAREWELL_CUT,    /* the same without close_notify, so what was cut short looks it */
    FAREWELL_RESET,  /* where an orderly end would pass for a complete message */
};

/* Takes the stream over, and frees it in the end. Accepts NULL. */
void farewell(struct stream *stream, enum farewell how);
