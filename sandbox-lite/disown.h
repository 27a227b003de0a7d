/* disown.h - shows the host's folders as if root owned nothing in them. Even without capabilities,
 * user 0 could otherwise read /etc/shadow and the like, as their owner.
 *
 * This takes an ID-mapped mount, which only the host's real root can make, and only on some file
 * systems. So it runs in the launcher, and STEP_HIDE_PRIVATE covers for it where it fails. */
#pragma once

#include "sandbox-lite/plan.h"

/* For each STEP_DISOWNED step in turn, sends init a MESSAGE_SOURCE. */
void disown_send_sources(const struct plan *plan, int channel);
