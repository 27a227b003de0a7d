/* filter.h - the seccomp filter: system calls that could undo the sandbox, or that open much of
 * the kernel and that development does not need. */
#pragma once

#include "base/error.h"

/* For this process and all that it starts. Call it after privileges_drop(). */
MUST_USE bool filter_load(struct error *err);
