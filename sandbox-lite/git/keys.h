/* keys.h - what git's settings can do: hold a credential, name a program, or neither. No I/O. */
#pragma once

#include "sandbox-lite/git/config.h"

/* Writes the settings anew, without comments or credentials. Returns whether it met any. */
bool keys_add_scrubbed(const struct config *config, struct buffer *out);

/* Whether the value is a command line that git runs unasked. */
bool keys_is_command(const char *key);

/* Whether the setting, one of `config`, is known to run nothing and to lead to no local folder. */
bool keys_is_harmless(const struct config *config, const struct config_entry *entry);

/* For a branch, a ref or a remote. Stricter than git-check-ref-format(1). */
bool keys_is_plain_name(struct slice name);

/* Whether `name` is "." or one of the remotes. Git would take any other for a URL or a path. */
bool keys_is_remote(const struct config *config, const char *name);
