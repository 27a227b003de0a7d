/* secret_places.h - the files and folders where well-known programs keep the user's keys. */
#pragma once

#include "sandbox-lite/home/scene.h"

/* Fills in the scene's list. */
void secret_places_find(struct scene *scene);

/* Refuses a project that lies in one, and names once each that the project holds. */
MUST_USE bool secret_places_check_project(const struct scene *scene, struct error *err);
