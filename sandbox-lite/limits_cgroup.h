/* limits_cgroup.h - --memory and --pids for all inside together, in a cgroup v2 of the run's own.
 *
 * A cgroup that holds processes cannot hand controllers down, so the new one goes beside the
 * launcher's: in a systemd user session, into the app.slice that the user owns. It is made only
 * where the controllers are handed down already, and nothing that exists is changed. */
#pragma once

#include "base/error.h"
#include "sandbox-lite/plan.h"

/* Starts zeroed. */
struct cgroup {
    char *path; /* NULL if none was made */
};

/* Whether cgroup_make() would find a place for --memory. Only reads. */
bool cgroup_can_limit_memory(void);

/* Sets the limits that it takes on to 0 in *limits. To find no place for one is not a failure. */
MUST_USE bool cgroup_make(struct cgroup *cgroup, struct limits *limits, struct error *err);

/* The rest accept one that was not made. */
MUST_USE bool cgroup_admit(const struct cgroup *cgroup, pid_t init, struct error *err);
bool cgroup_has_killed_for_memory(const struct cgroup *cgroup);

/* Once init is reaped. */
void cgroup_remove(struct cgroup *cgroup);
