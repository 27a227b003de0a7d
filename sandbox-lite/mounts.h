/* mounts.h - carries out a plan's steps. It runs in init, in a new mount namespace. */
#pragma once

#include "base/error.h"
#include "sandbox-lite/plan.h"

/* Makes the result this process's root, and lets go of the host's files. *late_file is then open
 * for writing the bytes of the STEP_LATE files. */
MUST_USE bool mounts_build(const struct plan *plan, int *late_file, struct error *err);
