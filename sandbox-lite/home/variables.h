/* variables.h - points tools to the private home, where they can write. */
#pragma once

#include "sandbox-lite/home/scene.h"

/* Below the home. nvm refuses a prefix that is set by a variable or in ~/.npmrc, but it does not
 * mind one in a global configuration file of ours. */
#define NPM_PREFIX ".npm-private"
#define NPM_GLOBAL_CONFIG NPM_PREFIX "/etc/npmrc"

void variables_set(struct scene *scene);
