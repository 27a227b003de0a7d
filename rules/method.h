/* method.h - the HTTP methods that a rule can name. The list is closed, because a misspelt method
 * in a deny rule would otherwise deny nothing and say nothing. */
#pragma once

#include "base/buffer.h"
#include "rules/glob.h"

typedef uint64_t method_set;

/* Ends with NULL. */
extern const char *const method_names[];

/* The set of that method alone, or the empty set for one that no rule can name. */
method_set method_find(struct slice name, enum letter_case letter_case);

/* Adds "GET,HEAD". */
void method_set_format(method_set methods, struct buffer *out);
