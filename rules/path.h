/* path.h - matches a request's path, and finds the other ways in which a server might read it.
 * Does no I/O or allocation. Every byte of a path is untrusted. */
#pragma once

#include "rules/glob.h"

/* The pattern starts with "/". A segment of two WILDCARDs matches zero or more segments. */
bool path_matches(struct slice pattern, struct slice path, enum letter_case letter_case);

/* Returns false to stop. `reading` is valid only during the call. */
typedef bool reading_visitor(struct slice reading, void *context);

/* Visits, once each, whatever else the path can become when servers decode it, resolve dots, merge
 * slashes, take backslashes for slashes or drop parameters or a trailing slash, in any order and
 * any number of times. Fails if the visitor stops it, or if there are too many to try. */
MUST_USE bool path_visit_other_readings(struct slice path, reading_visitor *visit, void *context);

/* Whether it has few enough readings, and none of them has a "." or ".." segment. */
bool path_stays_in_place(struct slice path);
