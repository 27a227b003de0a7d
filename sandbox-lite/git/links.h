/* links.h - removes the links that a run left in a git folder. Git writes through one: with
 * COMMIT_EDITMSG a link to ~/.profile, `git commit --amend` would put the command's text there. */
#pragma once

#include <time.h>

#include "sandbox-lite/notices.h"

/* Looks in the folder, and in those below it where git writes files with foreseeable names. */
void links_remove_new(const char *folder, struct timespec start, struct notices *notices);

/* Says where it led, which is all that it held. */
void links_remove(const char *folder, const char *name, struct notices *notices);
