#include "gateway/net/tls_client.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>

#include "ca/trust.h"
#include "gateway/limits.h"

struct ticket {
    SSL_SESSION *session;
    struct buffer key;
};

static void ticket_free(void *value)
{
    struct ticket *ticket = value;
    if (ticket == NULL)
        return;
    SSL_SESSION_free(ticket->session);
    buffer_free(&ticket->key);
    free(ticket);
}

/* Each session carries its destination's text, which OpenSSL frees with it. */
static int destination_slot;

static void free_destination(UNUSED void *tls, void *text, UNUSED CRYPTO_EX_DATA *data,
                             UNUSED int slot, UNUSED long number, UNUSED void *arg)
{
    free(text);
}

static void claim_slot(void)
{
    destination_slot = SSL_get_ex_new_index(0, NULL, NULL, NULL, free_destination);
}

static int on_new_session(SSL *tls, SSL_SESSION *session)
{
    struct tls_client *client = SSL_CTX_get_app_data(SSL_get_SSL_CTX(tls));
    struct ticket *ticket = calloc(1, sizeof *ticket);
    if (ticket == NULL)
        return 0;
    /* A copy, because the original is spoilt if its connection ends abruptly. */
    ticket->session = SSL_SESSION_dup(session);
    buffer_add_text(&ticket->key, SSL_get_ex_data(tls, destination_slot));
    ticket_free(table_remove(&client->tickets, buffer_bytes(&ticket->key)));
    if (client->tickets.count == SESSIONS_CACHED_MAX)
        table_free(&client->tickets, ticket_free);
    if (ticket->session == NULL || ticket->key.failed ||
        !table_put(&client->tickets, buffer_bytes(&ticket->key), ticket))
        ticket_free(ticket);
    return 0;
}

static SSL_CTX *context_new(struct tls_client *client)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, claim_slot);
    struct error err = { 0 };
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (context == NULL || !trust_load(SSL_CTX_get_cert_store(context), client->ca_files, &err)) {
        report("cannot set up TLS towards origins: %s", err.kind ? err.text : "out of memory");
        SSL_CTX_free(context);
        return NULL;
    }
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    X509_VERIFY_PARAM_set_hostflags(SSL_CTX_get0_param(context),
                                    X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
                                        X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    /* As in curl, a trusted certificate need not be a root. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, on_new_session);
    SSL_CTX_set_app_data(context, client);
    return context;
}

static bool demand_host(SSL *tls, const struct host *host)
{
    /* An empty name would switch the check off; host_parse() never makes one. */
    CHECK(host->text[0] != '\0');
    if (!host->is_name) /* RFC 6066 section 3: SNI carries names, never addresses */
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host->text) == 1;
    return X509_VERIFY_PARAM_set1_host(SSL_get0_param(tls), host->text, 0) == 1 &&
           SSL_set_tlsext_host_name(tls, host->text) == 1;
}

static bool set_up_resumption(struct tls_client *client, SSL *tls,
                              const struct destination *destination)
{
    char *key;
    if (asprintf(&key, "%s %u", destination->host.text, destination->port) < 0)
        return false;
    if (SSL_set_ex_data(tls, destination_slot, key) != 1) {
        free(key);
        return false;
    }
    /* RFC 8446 appendix C.4: a ticket is used once. */
    struct ticket *ticket = table_remove(&client->tickets, slice_of(key));
    if (ticket != NULL)
        SSL_set_session(tls, ticket->session);
    ticket_free(ticket);
    return true;
}

SSL *tls_client_session(struct tls_client *client, const struct destination *destination,
                        bool offers_http2)
{
    struct slice protocols = offers_http2 ? SLICE("\2h2\10http/1.1") : SLICE("\10http/1.1");
    if (client->context == NULL)
        client->context = context_new(client);
    SSL *tls = client->context != NULL ? SSL_new(client->context) : NULL;
    if (tls != NULL && SSL_set_alpn_protos(tls, protocols.ptr, (unsigned)protocols.len) == 0 &&
        demand_host(tls, &destination->host) && set_up_resumption(client, tls, destination))
        SSL_set_connect_state(tls);
    else
        SSL_free(TAKE(tls));
    ERR_clear_error();
    return tls;
}

bool tls_client_chose_http2(const SSL *tls)
{
    const unsigned char *chosen;
    unsigned length;
    SSL_get0_alpn_selected(tls, &chosen, &length);
    return slice_equal((struct slice){ chosen, length }, SLICE("h2"));
}

const char *tls_client_verdict(const SSL *tls)
{
    long result = SSL_get_verify_result(tls);
    return result != X509_V_OK ? X509_verify_cert_error_string(result) : NULL;
}

void tls_client_free(struct tls_client *client)
{
    table_free(&client->tickets, ticket_free);
    SSL_CTX_free(TAKE(client->context));
}
