/* layout.h - plans the usual sandbox: the system read-only, the project writable, the rest absent.
 * It reads the host's files, and changes none. */
#pragma once

#include "base/error.h"
#include "sandbox-lite/plan.h"

/* All are absolute. */
struct layout {
    const char *home;    /* the real one, as $HOME spells it */
    const char *project; /* free of links */
    const char *cwd;     /* within the project */
    bool is_root;        /* then owning the system's files must not open them */
};

/* Fails with an ERR_CONFIG for a project that would bring the home or the system with it.
 * The caller adds its own steps afterwards, then calls layout_finish(). */
MUST_USE bool layout_plan(const struct layout *layout, struct plan *plan, struct error *err);
void layout_finish(struct plan *plan);
