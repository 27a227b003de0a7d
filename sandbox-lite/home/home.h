/* home.h - the private home: a folder of Postern's that takes the real home's place. */
#pragma once

#include "sandbox-lite/home/scene.h"

/* Gives it its place. Call first, so that a grant of the real home wins. */
void home_place(struct scene *scene);

/* After the grants: brings in toolchains and settings. A dry run only plans. */
MUST_USE bool home_furnish(struct scene *scene, struct error *err);
