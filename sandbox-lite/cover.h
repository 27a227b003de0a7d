/* cover.h - plans to keep a host path from the sandbox, wherever the plan's binds would show it.
 * Call these after the last bind.
 *
 * Each also pins the folders and links on the way to the path, where the sandbox could write them.
 * Otherwise it could move one aside, and put its own file where the host will look next time. */
#pragma once

#include "sandbox-lite/plan.h"

/* `path` is absolute, and may hold links. */
void cover_hide(struct plan *plan, const char *path);
void cover_read_only(struct plan *plan, const char *path);

/* Hides a socket, unless a STEP_SOCKET grants it. Pins nothing, since sockets come and go. */
void cover_socket(struct plan *plan, const char *path);

/* Only pins the way. */
void cover_pin_way(struct plan *plan, const char *path);
