/* capture.h - the nftables rules that send the namespace's outward TCP to the gateway's listener.
 * They are a convenience, not the boundary: without them, packets still have nowhere to go. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

/* Installs all of the rules or none. Sets errno on failure. */
MUST_USE bool capture_install(bool has_ipv6);
