/* http2_stream.h - carries heads and bodies between an HTTP/2 stream and its exchange. */
#pragma once

#include "gateway/http/http2_link.h"

/* A head, with all that it borrows. It lasts until the stream's task returns. */
struct http2_head {
    struct http_message message;
    struct http_field storage[HTTP_FIELDS_MAX + 1];
    struct buffer cookies; /* for the caller to free */
    size_t consumed;
};

/* PARSE_NEED_MORE until a whole block is there. Sets `body` by what the stream has brought, and
 * afterwards the caller calls http2_stream_drop_head(). */
MUST_USE struct parse_result http2_stream_read_head(struct http2_stream *stream,
                                                    struct http2_head *out);
void http2_stream_drop_head(struct http2_stream *stream, struct http2_head *head);

/* Passes some of the incoming body on. IO_DONE once the exchange has had all of it; IO_END if it
 * was cut short; IO_FAILED, with *flaw, if it cannot be passed. */
enum io http2_stream_receive(struct http2_stream *stream, const char **flaw);

/* Queues a request, a final response or a 1xx one. Without `has_body`, the first two end there. */
void http2_stream_send_head(struct http2_stream *stream, const struct http_message *head,
                            bool has_body);

/* For http_side_ops. */
void http2_stream_send_data(struct http_side *side, struct slice data);
void http2_stream_send_end(struct http_side *side, const struct http_fields *trailers);
bool http2_stream_has_room(const struct http_side *side);
struct stream *http2_stream_bare_stream(struct http_side *side);

/* Nothing more will be read from it or queued on it. */
void http2_stream_release(struct http2_stream *stream);
void http2_stream_reset(struct http2_stream *stream, uint32_t code);
