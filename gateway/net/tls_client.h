/* tls_client.h - one worker's TLS towards origins. There is no way to skip verification. */
#pragma once

#include <openssl/types.h>

#include "base/strings.h"
#include "base/table.h"
#include "rules/host.h"

/* Starts zeroed but for `ca_files`. The rest is made on first use, to keep start-up short. */
struct tls_client {
    const struct strings *ca_files;
    SSL_CTX *context;
    struct table tickets; /* by destination, since resuming skips the certificate's check */
};

/* Ready to start a handshake that succeeds only with `destination`. NULL on failure. */
SSL *tls_client_session(struct tls_client *client, const struct destination *destination,
                        bool offers_http2);
bool tls_client_chose_http2(const SSL *tls);

/* Why the origin's certificate was refused, as static text, or NULL if that was not the trouble. */
const char *tls_client_verdict(const SSL *tls);
void tls_client_free(struct tls_client *client);
