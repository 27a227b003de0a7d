/* dial.h - reaches an allowed visit's origin: resolve, guard, connect, and verify its TLS.
 * The address that the guard passed is the one dialled. Nothing else opens a socket outwards. */
#pragma once

#include "gateway/net/stream.h"
#include "gateway/visit.h"

struct dial;

/* It runs in `task`, whose deadline it sets. TLS is used if the visit's question says so.
 * Returns NULL with the visit refused. */
struct dial *dial_start(struct visit *visit, struct task *task);

/* Call whenever the task runs. IO_DONE gives the stream to the caller and the address to the
 * visit; IO_FAILED leaves the visit refused. */
enum io dial_advance(struct dial *dial, struct stream **out);

/* At any stage. Accepts NULL. */
void dial_free(struct dial *dial);
