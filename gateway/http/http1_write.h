/* http1_write.h - encodes messages as HTTP/1.1. Their parts have passed a parser, or are ours. */
#pragma once

#include "base/buffer.h"
#include "gateway/http/message.h"

/* A request if it has a method, and otherwise a response. `body` and `is_last` are this hop's. */
void http1_write_head(struct buffer *out, const struct http_message *message, enum http_body body,
                      bool is_last);

void http1_write_chunk_start(struct buffer *out, size_t size);
void http1_write_chunk_end(struct buffer *out);
void http1_write_last_chunk(struct buffer *out, const struct http_fields *trailers);
