/* http1_parse.h - decodes the heads and trailers of HTTP/1.1 (RFC 9112).
 * Does no I/O, allocation or logging. Every input byte is untrusted.
 *
 * A request is held to the letter, since any latitude is a second way to read it. A response may
 * have the harmless blemishes that real servers send. */
#pragma once

#include "gateway/http/message.h"
#include "gateway/http/syntax.h"

/* *out starts zeroed but for its fields' storage, and borrows from the input. */
MUST_USE struct parse_result http1_parse_request(struct slice in, struct http_message *out);
MUST_USE struct parse_result http1_parse_response(struct slice in, bool answers_head,
                                                  struct http_message *out);
/* Sets only `fields` and `size`. */
MUST_USE struct parse_result http1_parse_trailers(struct slice in, struct http_message *out);

/* Whether the first bytes of a connection are more likely HTTP than any other protocol. */
bool http1_looks_like_request(struct slice in);
