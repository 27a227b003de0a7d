/* plan_file.h - takes a plan's steps and folder to init, which was cloned before they were planned.
 * Both set errno on failure. */
#pragma once

#include "sandbox-lite/plan.h"

/* Returns a file that has no name, or -1. */
int plan_file_new(const struct plan *plan);

/* Replaces those two in *plan, which is init's own copy, without freeing the old ones. */
MUST_USE bool plan_file_read(int fd, struct plan *plan);
