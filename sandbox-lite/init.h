/* init.h - the sandbox's first process. It builds the sandbox, starts the command, reaps orphans,
 * and ends them all when the command or the launcher ends. It never prints: see channel.h. */
#pragma once

#include "sandbox-lite/plan.h"

/* Call in a child that has new user and pid namespaces. `uid` and `gid` are the launcher's. */
_Noreturn void init_main(const struct plan *plan, uid_t uid, gid_t gid, int channel, int loans);
