/* scripts.h - finds the "scripts" of a package.json. Does no I/O; every input byte is hostile. */
#pragma once

#include "base/buffer.h"
#include "base/strings.h"

/* Starts a summary of something that could not be understood. What follows only tells two apart. */
enum { SCRIPTS_UNKNOWN = '?' };

/* Adds a summary that layout, escapes and the other keys do not affect. */
void scripts_extract(struct slice json, struct buffer *out);

/* Adds the names of the scripts that were added, changed or removed. An empty summary has no
 * scripts. Fails if `after` is unknown. */
MUST_USE bool scripts_compare(struct slice before, struct slice after, struct strings *names);
