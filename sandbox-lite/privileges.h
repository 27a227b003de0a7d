/* privileges.h - what init holds, and the stages in which it lets go. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct identity {
    uid_t uid;
    gid_t gid;
};

/* First, in the new user namespace: give the launcher's user and group their numbers there. */
MUST_USE bool privileges_map_user(struct identity inside, struct identity outside,
                                  struct error *err);

/* Next, while the host's /proc is there: wipe the launcher's arguments and environment from this
 * copy of its memory, and let no other process look into it. */
MUST_USE bool privileges_forget_launcher(struct error *err);

/* Last, when the sandbox is built: give up every capability, and every way to regain one.
 * For nesting, user 0 keeps CAP_SETFCAP, without which no further namespace can map that user. */
MUST_USE bool privileges_drop(bool allows_nesting, struct error *err);
