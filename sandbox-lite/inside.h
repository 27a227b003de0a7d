/* inside.h - how a process can tell that it runs inside a sandbox. */
#pragma once

#include <stdbool.h>

#define INIT_NAME "postern-init"

bool is_inside_sandbox(void);
