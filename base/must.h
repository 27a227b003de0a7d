/* must.h - memory.h's way out for set-up calls that fail only without memory, and say so with a
 * truth value. */
#pragma once

#include "base/memory.h"

static inline void must_succeed(bool succeeded)
{
    if (!succeeded)
        must_have(NULL);
}
