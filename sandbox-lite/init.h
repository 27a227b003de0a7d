/* init.h - the sandbox's first process. It builds the sandbox, starts the command, reaps orphans,
 * and ends them all when the command or the launcher ends. It never prints: see channel.h. */
#pragma once

#include "sandbox-lite/plan.h"

struct init_setup {
    const struct plan *plan;
    struct limits limits; /* those of the plan's that no cgroup holds */
    uid_t uid;            /* the launcher's */
    gid_t gid;
    int channel, loans;
    bool has_terminal;
    unsigned terminal_stdio; /* bit n is set if descriptor n is that terminal */
};

/* Call in a child that has new user and pid namespaces. */
_Noreturn void init_main(const struct init_setup *setup);
