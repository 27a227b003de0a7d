/* conceal.h - plans the covers for all that is to be hidden. */
#pragma once

#include "sandbox-lite/git/git.h"
#include "sandbox-lite/project/sieve.h"

/* Fails if the project itself, or the folder that the command starts in, would be hidden. */
MUST_USE bool conceal(struct matches *hidden, struct sieves *sieves, const struct layout *layout,
                      const struct git *git, struct plan *plan, struct error *err);
