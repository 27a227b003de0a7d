/* store.h - the authority that `serve` keeps between starts. */
#pragma once

#include "ca/authority.h"

/* Opens the one kept in `folder`, and makes it on first use. Processes may race to do so. */
struct authority *authority_open(const char *folder, struct error *err);

/* Replaces it with a new one. */
struct authority *authority_rotate(const char *folder, struct error *err);

/* The file that holds it, key included. The caller frees the path. */
char *authority_path(const char *folder);
