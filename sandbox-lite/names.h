/* names.h - the files in /etc that send every name but the sandbox's own to the DNS stub. */
#pragma once

#include "base/error.h"
#include "sandbox-lite/plan.h"

MUST_USE bool names_plan(struct plan *plan, struct error *err);

/* Adds the host's nsswitch.conf with its `hosts` line replaced. Other modules ask daemons that
 * are out of reach, and some then end the search. */
void names_add_nsswitch(struct slice original, struct buffer *out);
