/* string_file.h - a list of C strings in a file that has no name. An environment can be larger
 * than any packet, so this is how one reaches init. All set errno on failure. */
#pragma once

#include "base/buffer.h"
#include "base/strings.h"

/* Returns a descriptor, at the start of the file, or -1. */
int unnamed_file_new(const struct buffer *bytes);

/* `items` is NULL, or ends with NULL. Returns a descriptor, or -1. */
int string_file_new(char *const *items);
MUST_USE bool string_file_read(int fd, struct strings *out);
