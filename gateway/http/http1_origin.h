/* http1_origin.h - an HTTP/1.1 connection to an origin: one exchange at a time, pooled between. */
#pragma once

#include "gateway/http/exchange.h"

/* Owns the stream that the visit dialled, also when it returns NULL. It frees itself. */
struct http_side *http1_origin_new(const struct visit *visit, struct stream *stream);
