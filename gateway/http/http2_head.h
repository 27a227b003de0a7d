/* http2_head.h - between HTTP/2's field blocks and messages (RFC 9113 section 8). No I/O.
 *
 * nghttp2 has checked a block's form. What could change meaning in HTTP/1.1 is checked again. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "base/buffer.h"
#include "gateway/http/message.h"
#include "gateway/http/syntax.h"
#include "gateway/limits.h"

/* A decoded block waits in a buffer as its fields, and then its end. */
void http2_block_add(struct buffer *blocks, struct slice name, struct slice value);
void http2_block_end(struct buffer *blocks);

/* Takes the first block from *blocks. *out starts zeroed but for its fields' storage, and borrows
 * from the block and from `cookies`. Its `body` is left to the caller. */
MUST_USE struct parse_result http2_read_block(struct slice *blocks, struct http_message *out,
                                              struct buffer *cookies);

/* For nghttp2, which copies them. They borrow from the message. */
struct http2_lines {
    nghttp2_nv items[HTTP_FIELDS_MAX + 16];
    size_t count;
    struct buffer text;
};

/* These fill in *out, whose `text` the caller frees. The first fails only without memory. */
MUST_USE bool http2_write_head(const struct http_message *head, struct http2_lines *out);
void http2_write_trailers(const struct http_fields *trailers, struct http2_lines *out);
