/* http2_server.h - a client's HTTP/2 connection: an exchange for each stream. */
#pragma once

#include "gateway/http/route.h"
#include "gateway/net/stream.h"

/* Whether these first bytes of a connection are HTTP/2's. */
bool http2_looks_like_preface(struct slice in);

/* Like http1_serve_route(), for a stream whose input starts with the preface. */
void http2_serve_route(struct worker *worker, struct stream *client, const struct route *route,
                       struct visit *visit);
