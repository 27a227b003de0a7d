/* privileges.h - what init holds, and the stages in which it lets go. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* First, in the new user namespace: be the same user and group as outside. */
MUST_USE bool privileges_map_user(uid_t uid, gid_t gid, struct error *err);

/* Next, while the host's /proc is there: wipe the launcher's arguments and environment from this
 * copy of its memory, and let no other process look into it. */
MUST_USE bool privileges_forget_launcher(struct error *err);

/* Last, when the sandbox is built: give up every capability, and every way to regain one. */
MUST_USE bool privileges_drop(struct error *err);
