/* authority_parts.h - what store.c needs of an authority. Not for use outside ca/. */
#pragma once

#include "ca/authority.h"

/* Owns the certificate and the key from here on, even when it fails. */
struct authority *authority_from_parts(X509 *root, EVP_PKEY *key, struct error *err);

X509 *authority_root(const struct authority *authority);
const EVP_PKEY *authority_root_key(const struct authority *authority);
