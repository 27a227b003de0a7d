/* sieve.h - hides most of a folder at the cost of the rest: an empty, read-only tmpfs lies on it,
 * and what is not hidden is bound back. Nothing can then be added to that folder, or renamed in it.
 */
#pragma once

#include "sandbox-lite/layout.h"
#include "sandbox-lite/project/matches.h"

/* Starts zeroed. */
struct sieves {
    struct strings folders; /* whose hidden entries need no cover of their own */
    struct kept_file *files;
    size_t file_count;
};

/* Does nothing unless there are so many matches that a mount for each would slow the start. */
void sieves_plan(struct sieves *sieves, const struct matches *hidden, const struct layout *layout,
                 struct plan *plan);

/* Warns of each file that the host replaced, since the command went on writing the old one. */
void sieves_finish(const struct sieves *sieves, struct notices *notices);
void sieves_free(struct sieves *sieves);
