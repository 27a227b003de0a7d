/* account.h - lets the user be looked up inside, where no directory service can be reached.
 * ssh refuses to run without an entry, and finds ~/.ssh by it rather than by $HOME. */
#pragma once

#include "sandbox-lite/plan.h"

void account_plan(struct plan *plan, const char *home);
