/* own_files.h - what Postern adds to any sandbox's files, and what of its own it covers there. */
#pragma once

#include "cli/places.h"
#include "rules/policy.h"
#include "sandbox-lite/plan.h"

/* Adds the trust bundle as late files, and their paths to *bundles: the usual one first. */
void own_files_add_bundles(struct plan *plan, struct strings *bundles);

/* Call after the last bind. Policy files become read-only; state and secrets are hidden. */
void own_files_cover(struct plan *plan, const struct places *places, const struct policy *policy);
