/* blocker.h - says what on this host keeps a sandbox from starting, and the smallest fix. */
#pragma once

#include "base/error.h"

/* Where a start can fail because of how the host is set up. */
enum stage {
    STAGE_USER_NAMESPACE,   /* the launcher's clone() */
    STAGE_ID_MAP,           /* init, writing its uid_map and gid_map */
    STAGE_OTHER_NAMESPACES, /* init's unshare() */
    STAGE_NETWORK,          /* init, bringing up loopback */
    STAGE_MOUNTS,           /* init's first use of the mount calls */
    STAGE_PROC,             /* init, mounting /proc; the host's files are out of sight by then */
    STAGE_SECCOMP,          /* likewise */
};

/* Call with the errno of the failure. Always returns false. */
bool blocker_explain(enum stage stage, struct error *err);
