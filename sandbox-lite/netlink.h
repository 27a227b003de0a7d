/* netlink.h - one exchange with the kernel's network configuration. */
#pragma once

#include <libmnl/libmnl.h>

#include "base/macros.h"

/* Sends one message or a batch, of which exactly one asks for NLM_F_ACK. Sets errno on failure. */
MUST_USE bool netlink_ask(int fd, const void *messages, size_t size);
