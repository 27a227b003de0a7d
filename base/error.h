/* error.h - a failure as a kind for code and a sentence for a person. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

enum error_kind {
    ERR_NONE,
    ERR_CONFIG, /* the call or the policy is wrong */
    ERR_SYSTEM, /* the host refused, or ran out of something */
};

/* Starts zeroed. The text names the thing at fault and the way out, and never holds a secret. */
struct error {
    enum error_kind kind;
    char text[1024];
};

/* These return false, to allow `return error_set(...)`. The first cause is the one kept. */
PRINTF(3, 4) bool error_set(struct error *err, enum error_kind kind, const char *format, ...);

/* An ERR_SYSTEM whose text ends with ": " and the meaning of errno, which it leaves unchanged. */
PRINTF(2, 3) bool error_system(struct error *err, const char *format, ...);

/* Prints "postern: " and a line on standard error. Control characters but newline are escaped. */
PRINTF(1, 2) void report(const char *format, ...);
