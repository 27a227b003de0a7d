/* watch_mend.h - mounts covers in a sandbox that is already running. */
#pragma once

#include "sandbox-lite/sandbox.h"

enum { MEND_MAX = 128 };

/* What should lie on one entry of a folder. */
struct patch {
    const char *name;
    const struct step *step; /* a STEP_TMPFS comes back as a blank, and a STEP_BIND as a pin */
    bool is_read_only;       /* of a pin */
    int late_file;           /* holds a STEP_LATE file's bytes, or is -1 */
};

/* `folder` was opened inside. Takes up to MEND_MAX patches, and skips one whose entry has gone.
 * Sets errno on failure. */
MUST_USE bool mend(struct sandbox *sandbox, int folder, struct patch *const *patches, size_t count);
