/* roll.h - names things on one short line, however many or hostile they are. */
#pragma once

#include "base/buffer.h"
#include "base/strings.h"

/* `path` as the user would type it in the project's folder. */
const char *roll_relative(const char *path, const char *project);

/* Adds the first few names as shell words, and the number of the rest. Returns whether it named
 * them all in full. */
bool roll_add(struct buffer *out, const struct strings *names);
