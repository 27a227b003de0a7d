/* summary.h - tells the user, when a run ends, what was denied and how to allow it. */
#pragma once

#include "gateway/gateway.h"

/* Prints nothing when nothing was denied. `policy_file` is that of --policy, or NULL. */
void summary_report(struct denial_summary denials, const char *policy_file);
