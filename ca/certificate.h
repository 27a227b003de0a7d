/* certificate.h - the two kinds of certificate that Postern makes, as strict clients want them. */
#pragma once

#include <openssl/evp.h>
#include <openssl/x509.h>

#include "base/buffer.h"

/* These give NULL on failure, and the caller frees the result. */
EVP_PKEY *certificate_key_new(void);

/* Fit only to be printed and to sign leaves: OpenSSL has not decoded its public key. */
X509 *certificate_root_new(EVP_PKEY *key);

X509 *certificate_leaf_new(const X509 *root, EVP_PKEY *root_key, EVP_PKEY *key, const char *host);

MUST_USE bool certificate_add_pem(struct buffer *out, const X509 *certificate);

/* Its DER in base64, on one line. The caller frees it. */
char *certificate_to_base64(const X509 *certificate);

/* Why OpenSSL last failed on this thread. Empties its queue of errors. */
const char *certificate_failure(void);

static inline void drop_certificate(X509 **certificate)
{
    X509_free(*certificate);
}

static inline void drop_key(EVP_PKEY **key)
{
    EVP_PKEY_free(*key);
}

static inline void drop_bio(BIO **bio)
{
    BIO_free(*bio);
}
