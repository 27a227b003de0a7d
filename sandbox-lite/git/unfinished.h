/* unfinished.h - reports files in a git folder that must stay writable, yet can name a command for
 * the host's next `git rebase --continue` or `git push`. They are left as they are, since the user
 * may have a rebase of their own under way. */
#pragma once

#include <time.h>

#include "sandbox-lite/notices.h"

/* Looks only at what has changed since `start`. */
void unfinished_report(const char *folder, struct timespec start, struct notices *notices);
