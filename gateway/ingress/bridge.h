/* bridge.h - joins a port of the sandbox's loopback to the same port of the host's, or the other
 * way round. The user has granted that port, so no allow rule is needed; it is recorded all the
 * same. Each of these owns the accepted socket. */
#pragma once

#include "gateway/worker.h"

/* From the sandbox to a server on the host. */
void bridge_open_outwards(struct worker *worker, int fd);

/* From the host to a server in the sandbox. */
void bridge_open_inwards(struct worker *worker, int fd);
