/* archive.h - the snapshots that outlive a run, in the project's folder in Postern's state.
 * Neither is needed to confine a run, so a failure to store one does not stop it. */
#pragma once

#include "sandbox-lite/layout.h"
#include "sandbox-lite/project/snapshot.h"

/* A cache spares the next run from reading what has not changed. */
void archive_load_cache(const struct layout *layout, const char *name, struct snapshot *out);
void archive_save_cache(const struct layout *layout, const char *name,
                        const struct snapshot *snapshot);

/* A run's starting point, kept until its changes are reported. Its run holds a lock on it, so one
 * that is unlocked was left by a launcher that was killed. */
struct baseline {
    char *path;
    int fd;
};

void baseline_begin(struct baseline *baseline, const struct layout *layout,
                    const struct snapshot *snapshot);
void baseline_end(struct baseline *baseline);

/* Reports what has changed since each such run, and forgets it. */
void baseline_report_abandoned(const struct layout *layout, const struct snapshot *now);
