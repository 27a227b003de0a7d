/* vouch.h - decides whether git's tracking of a .env file shows that it holds no secret.
 *
 * The command can write every byte of the index, so nothing there is proof. What counts is when the
 * entry came, which is remembered out of the command's reach. */
#pragma once

#include "sandbox-lite/git/git.h"
#include "sandbox-lite/project/snapshot.h"

/* Starts zeroed. */
struct vouched {
    struct strings paths;
    struct timespec since;
};

/* Call before any index is read. */
void vouched_begin(struct vouched *vouched);

/* Before the run, for each .env file. `path` is where `name` leads. */
bool vouch_for(struct vouched *vouched, const char *name, const char *path, struct git *git,
               struct notices *notices);

/* After the run: remembers the entries that it may have added to an index. */
void vouched_finish(const struct vouched *vouched, const struct snapshot *before,
                    const struct snapshot *after, struct notices *notices);
