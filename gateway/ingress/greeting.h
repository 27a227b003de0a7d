/* greeting.h - the start of a connection to the proxy's port, which may be HTTP or SOCKS5. */
#pragma once

#include "gateway/worker.h"

/* Owns the accepted socket. */
void greeting_start(struct worker *worker, int fd);
