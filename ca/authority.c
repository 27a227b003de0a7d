#include "ca/authority.h"

#include <openssl/err.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "ca/authority_parts.h"
#include "ca/certificate.h"

struct authority {
    X509 *root;
    EVP_PKEY *key;
    struct buffer pem;
    _Atomic(EVP_PKEY *) leaf_key;
};

struct authority *authority_from_parts(X509 *root, EVP_PKEY *key, struct error *err)
{
    AUTO(drop_authority) struct authority *authority = must_alloc(sizeof *authority);
    authority->root = root;
    authority->key = key;
    if (root != NULL && certificate_add_pem(&authority->pem, root))
        return TAKE(authority);
    error_set(err, ERR_SYSTEM,
              "cannot make a certificate authority: %s; check that this host's OpenSSL "
              "configuration offers ECDSA with P-256",
              certificate_failure());
    return NULL;
}

struct authority *authority_new(struct error *err)
{
    EVP_PKEY *key = certificate_key_new();
    return authority_from_parts(key != NULL ? certificate_root_new(key) : NULL, key, err);
}

void authority_free(struct authority *authority)
{
    if (authority == NULL)
        return;
    X509_free(authority->root);
    EVP_PKEY_free(authority->key);
    EVP_PKEY_free(authority->leaf_key);
    buffer_free(&authority->pem);
    free(authority);
}

struct slice authority_pem(const struct authority *authority)
{
    return buffer_bytes(&authority->pem);
}

const EVP_PKEY *authority_root_key(const struct authority *authority)
{
    return authority->key;
}

EVP_PKEY *authority_leaf_key(struct authority *authority)
{
    if (authority->leaf_key == NULL) {
        /* Threads may race here. The first key to arrive is everyone's. */
        EVP_PKEY *none = NULL, *key = certificate_key_new();
        if (!atomic_compare_exchange_strong(&authority->leaf_key, &none, key))
            EVP_PKEY_free(key);
    }
    return authority->leaf_key;
}

X509 *authority_issue(struct authority *authority, const char *host)
{
    EVP_PKEY *key = authority_leaf_key(authority);
    X509 *leaf =
        key != NULL ? certificate_leaf_new(authority->root, authority->key, key, host) : NULL;
    ERR_clear_error(); /* SSL_get_error() would take what is left for its own */
    return leaf;
}
