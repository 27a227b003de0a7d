/* glob.h - wildcards within one label of a name, or one segment of a path. */
#pragma once

#include "base/slice.h"

/* What a rule's "*" is stored as, so that decoding "%2A" can never make a wildcard. */
#define WILDCARD "\1"

enum letter_case { CASE_MATTERS, CASE_IGNORED };

/* The byte that the "%XX" at `at` stands for, or -1 if there is no such escape. */
static inline int escape_at(struct slice text, size_t at)
{
    if (text.ptr[at] != '%' || text.len - at < 3)
        return -1;
    int high = ascii_hex_value(text.ptr[at + 1]), low = ascii_hex_value(text.ptr[at + 2]);
    return high < 0 || low < 0 ? -1 : high << 4 | low;
}

/* An escape in the pattern matches that escape, or its byte. At worst, the time that this takes
 * is the product of the two lengths. */
bool glob_matches(struct slice pattern, struct slice text, enum letter_case letter_case);
