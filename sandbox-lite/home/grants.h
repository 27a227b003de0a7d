/* grants.h - what the user lets in on purpose: --read, --write, --socket and --device. */
#pragma once

#include "sandbox-lite/home/scene.h"

MUST_USE bool grants_add(struct scene *scene, struct error *err);

/* After scene_finish(): keeps a grant inside a writable folder from being moved aside. */
void grants_pin(const struct scene *scene);

/* After the last bind: hides the host's sockets that were not granted but would show, since a
 * read-only mount does not stop connect(). */
void grants_hide_other_sockets(struct plan *plan);
