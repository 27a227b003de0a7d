/* inner.h - the command's own terminal, as init sees it. Init leads its session, and does for the
 * command what a shell does for a job: it puts it in the foreground or the background. */
#pragma once

#include "base/error.h"
#include "sandbox-lite/plan.h"

struct inner {
    int fd;       /* non-blocking, and shared with the launcher; -1 without a terminal */
    pid_t parked; /* the group that had the foreground when init took it */
};

/* Once the mounts are built, and while init can still make one. The terminal replaces the standard
 * descriptors whose bits are set in `stdio`. The caller owns *master. */
MUST_USE bool inner_open(struct inner *inner, const struct plan *plan, unsigned stdio, int *master,
                         struct error *err);

/* In the command's process, once it leads a group. These two need SIGTTOU blocked. */
void inner_enter(const struct inner *inner, bool is_foreground);
void inner_move(struct inner *inner, pid_t command, bool to_foreground);
