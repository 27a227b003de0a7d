/* tracking.h - carries one kind of change from the sandbox's copy of a configuration to the host's:
 * which branch follows which (branch.NAME.remote and .merge). Does no I/O. */
#pragma once

#include "base/strings.h"
#include "sandbox-lite/git/config.h"

/* Adds the keys whose values differ, in two lists. */
void tracking_compare(const struct config *before, const struct config *after,
                      struct strings *tracking_keys, struct strings *other_keys);

/* Writes the host's text with the changes from `before` to `after`, which is untrusted. A branch
 * with a doubtful value, or one that the host has changed too, is left as it is and added to
 * `refused`. Fails if the host's text is malformed, or would change in any other way. */
MUST_USE bool tracking_merge(const struct config *before, const struct config *after,
                             struct slice host_text, struct buffer *out, struct strings *refused);
