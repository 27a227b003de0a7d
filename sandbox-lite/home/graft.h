/* graft.h - puts the private home in place, as the last part of building a sandbox.
 *
 * A parallel run can rename things in that folder. If the steps ran on it, such a run could swap
 * the way to the project between its bind and its covers, and so have a decoy covered. They run on
 * a tmpfs that stands in for it instead, and each finished tree then moves over in one piece. */
#pragma once

#include "base/error.h"
#include "sandbox-lite/plan.h"

/* Attaches `tree` over the stand-in at the step's target, and gives it the stand-in's folders,
 * links and mounts. */
MUST_USE bool graft(const struct plan *plan, const struct step *step, int tree, struct error *err);
