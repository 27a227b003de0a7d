/* settings.h - gives the private home copies of the user's harmless settings, and a plain shell. */
#pragma once

#include "sandbox-lite/home/scene.h"
#include "sandbox-lite/home/store.h"

void settings_copy(const struct scene *scene, struct store *store);
