/* authority.h - Postern's certificate authority, and the leaves that it signs. */
#pragma once

#include <openssl/types.h>

#include "base/buffer.h"
#include "base/error.h"

struct authority;

/* A new authority whose key lives in this process's memory alone. As a process's first use of
 * OpenSSL it skips libcrypto's error texts, so ERR_reason_error_string() may give NULL. */
struct authority *authority_new(struct error *err);
void authority_free(struct authority *authority);

static inline void drop_authority(struct authority **authority)
{
    authority_free(*authority);
}

/* The certificate that clients must trust, as PEM. The authority owns the bytes. */
struct slice authority_pem(const struct authority *authority);

/* The key that all leaves share, made on first use and owned by the authority; NULL on failure.
 * This and authority_issue() are safe from any thread. */
EVP_PKEY *authority_leaf_key(struct authority *authority);

/* A leaf lasts this long at least, so whoever caches one must replace it sooner. */
enum { LEAF_LIFETIME_DAYS = 30 };

/* A new leaf for a canonical name or address. The caller frees it. NULL on failure. */
X509 *authority_issue(struct authority *authority, const char *host);

/* What a person compares, to know one authority from another. */
struct authority_facts {
    char name[65];
    char sha256[65];                             /* of the certificate, in hexadecimal */
    char expires[sizeof "2000-01-01T00:00:00Z"]; /* RFC 3339 */
};

struct authority_facts authority_describe(const struct authority *authority);
