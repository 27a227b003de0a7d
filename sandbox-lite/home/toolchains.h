/* toolchains.h - shows the user's own programs, read-only, with what they need to run.
 *
 * Most are bound at their usual paths. A folder that installers write to, such as ~/.local/bin, is
 * merged instead: the private home has its own, with a link to each program of the host's. */
#pragma once

#include "sandbox-lite/home/scene.h"
#include "sandbox-lite/home/store.h"

/* `store` is NULL for a dry run. */
void toolchains_add(struct scene *scene, struct store *store);
