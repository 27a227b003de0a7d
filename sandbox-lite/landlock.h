/* landlock.h - repeats the plan's file rules in Landlock, which judges a file however it was
 * reached: also through /proc/PID/fd, or a descriptor that leads out of the sandbox's mounts. */
#pragma once

#include "base/macros.h"
#include "sandbox-lite/plan.h"

/* Version 1 refuses every rename and link between two folders, so it is left unused. */
enum { LANDLOCK_FIRST_USABLE = 2 };

/* The kernel's ABI version, or 0 if it has no Landlock. */
int landlock_version(void);

/* For this process and all that it starts, once the mounts are built and the descriptors are those
 * that the command inherits. Does nothing without a usable version. Sets errno. */
MUST_USE bool landlock_enforce(const struct plan *plan);
