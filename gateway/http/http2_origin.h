/* http2_origin.h - an HTTP/2 connection to an origin. It stays in the pool while it has room for
 * more streams, so exchanges share it. */
#pragma once

#include "gateway/http/exchange.h"

/* Like http1_origin_new(); the result is the connection's first stream. */
struct http_side *http2_origin_new(const struct visit *visit, struct stream *stream);
