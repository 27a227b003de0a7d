#include "rules/glob.h"

struct position {
    size_t pattern, text;
};

/* Moves past one character of each, if they are the same. */
static bool step(struct slice pattern, struct slice text, enum letter_case letter_case,
                 struct position *at)
{
    int escaped = escape_at(pattern, at->pattern);
    uint8_t wanted = escaped >= 0 ? (uint8_t)escaped : pattern.ptr[at->pattern];
    uint8_t found = text.ptr[at->text];
    if (escaped >= 0 && escape_at(text, at->text) == escaped)
        at->text += 3;
    else if (letter_case == CASE_IGNORED ? ascii_lower(wanted) == ascii_lower(found)
                                         : wanted == found)
        at->text++;
    else
        return false;
    at->pattern += escaped >= 0 ? 3 : 1;
    return true;
}

/* Only the latest wildcard is ever retried: whatever an earlier one could absorb, so can it. */
bool glob_matches(struct slice pattern, struct slice text, enum letter_case letter_case)
{
    struct position at = { 0 }, retry = { 0 };
    while (at.text < text.len) {
        if (at.pattern < pattern.len && pattern.ptr[at.pattern] == WILDCARD[0]) {
            at.pattern++;
            retry = at;
        } else if (at.pattern == pattern.len || !step(pattern, text, letter_case, &at)) {
            if (retry.pattern == 0)
                return false;
            retry.text++;
            at = retry;
        }
    }
    while (at.pattern < pattern.len && pattern.ptr[at.pattern] == WILDCARD[0])
        at.pattern++;
    return at.pattern == pattern.len;
}
