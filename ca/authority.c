#include "ca/authority.h"

#include <openssl/err.h>
#include <openssl/rand.h>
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

/* A run's start-up waits for OpenSSL's. Three parts of that can go, unless it has started already:
 * libcrypto's error texts (libssl's stay), the clean-up at exit, and the table of all ciphers,
 * which only the default random generator needs. The host's configuration is read afterwards, so
 * a generator that it names still wins. */
static void start_openssl_lightly(void)
{
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS | OPENSSL_INIT_NO_ATEXIT, NULL);
    if (RAND_set_DRBG_type(NULL, "HASH-DRBG", NULL, NULL, "SHA256") != 1)
        ERR_clear_error();
}

struct authority *authority_new(struct error *err)
{
    static CRYPTO_ONCE once = CRYPTO_ONCE_STATIC_INIT;
    CRYPTO_THREAD_run_once(&once, start_openssl_lightly);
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

X509 *authority_root(const struct authority *authority)
{
    return authority->root;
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

struct authority_facts authority_describe(const struct authority *authority)
{
    struct authority_facts facts = { 0 };
    X509_NAME_get_text_by_NID(X509_get_subject_name(authority->root), NID_commonName, facts.name,
                              sizeof facts.name);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    if (X509_digest(authority->root, EVP_sha256(), digest, NULL) == 1)
        OPENSSL_buf2hexstr_ex(facts.sha256, sizeof facts.sha256, NULL, digest, sizeof digest, '\0');
    struct tm end;
    if (ASN1_TIME_to_tm(X509_get0_notAfter(authority->root), &end) == 1)
        strftime(facts.expires, sizeof facts.expires, "%FT%TZ", &end);
    return facts;
}
