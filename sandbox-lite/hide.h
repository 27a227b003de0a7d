/* hide.h - covers files and folders with empty ones. All set errno on failure.
 * `blanks` is a folder of the sandbox's own, which hide_prepare() has filled. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

MUST_USE bool hide_prepare(int blanks);
MUST_USE bool hide_path(int blanks, const char *path);

/* If the user owns the folder, hides all below it that not every user may read. */
MUST_USE bool hide_private(int blanks, const char *path);

/* For the /proc at `path`: makes all that changes the host's kernel read-only. */
MUST_USE bool hide_kernel_controls(int blanks, const char *path);
