/* rewrite.h - all that Postern changes in a message that it passes on. */
#pragma once

#include "gateway/credentials/secrets.h"
#include "gateway/http/message.h"
#include "gateway/refusal.h"

enum { REWRITE_FIELDS_MAX = 2 }; /* that a request gains: Via, and a credential */

/* Holds the bytes that a rewritten request borrows. */
struct rewrite {
    char authority[HOST_MAX + sizeof ":65535"];
    char forwards_left[sizeof "4294967295"];
};

/* Sets the authority to the one that was decided on, and adds this hop. Returns false if
 * Max-Forwards says that the request ends here. */
MUST_USE bool rewrite_request(struct http_message *request, const struct question *question,
                              struct rewrite *storage);

/* The last change before a request leaves: puts the ruling's credential, if it has one, in its
 * field, in place of whatever the client put there. The request borrows the secret. */
void rewrite_inject(struct http_message *request, const struct secrets *secrets,
                    const struct ruling *ruling);

void rewrite_request_trailers(struct http_fields *trailers, const struct ruling *ruling);
void rewrite_response(struct http_message *response);
