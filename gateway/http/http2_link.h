/* http2_link.h - what an HTTP/2 connection does alike towards a client and towards an origin.
 *
 * The connection's task moves bytes between the socket and nghttp2, whose callbacks only store what
 * arrived. Each stream has a task of its own, which pushes that into its exchange. A stream's
 * window reopens only as the exchange takes its data: that is the back-pressure. */
#pragma once

#include "gateway/http/exchange.h"
#include "gateway/http/http2_head.h"

struct http2_link {
    struct task task;
    struct stream *stream;
    nghttp2_session *session;
    LIST_HEAD(, http2_stream) streams;
    unsigned stream_count;
    /* Towards a client: makes and attaches the stream for a new request, or returns NULL. */
    struct http2_stream *(*accept)(struct http2_link *link, int32_t id);
};

struct http2_stream {
    struct task task;
    struct http_side side;
    struct http2_link *link; /* NULL once the stream, or its connection, has closed */
    LIST_ENTRY(http2_stream) in_link;
    int32_t id;
    uint32_t close_code;

    struct buffer blocks; /* the heads not yet read, and after them any trailers */
    unsigned block_count; /* of whole ones */
    size_t block_size;    /* of the one that is arriving */
    bool is_too_large;    /* a block was, and so none after it is kept */
    struct buffer in;     /* at most a window */
    uint64_t delivered;
    bool peer_has_ended;
    enum { RECEIVED_NOTHING, RECEIVED_HEAD, RECEIVED_ALL } received; /* as the exchange has seen */

    struct buffer out;
    struct http_message *trailers; /* to follow `out` */
    enum { QUEUED_NOTHING, QUEUED_HEAD, QUEUED_ALL } queued;
    bool is_released; /* it has had its exchange, or will have none */
};

/* Takes the stream over, also on failure: then the task has not started. `accept` is NULL towards
 * an origin. */
MUST_USE bool http2_link_start(struct http2_link *link, struct stream *stream,
                               struct http2_stream *(*accept)(struct http2_link *, int32_t),
                               void (*run)(struct task *));

/* Call whenever the task runs. Returns false once the connection is over. */
MUST_USE bool http2_link_advance(struct http2_link *link);

/* Closes the connection, cuts its streams loose and finishes the task. */
void http2_link_finish(struct http2_link *link);

/* The owner has zeroed it. An origin's stream gets its id when its request is submitted. */
void http2_stream_start(struct http2_stream *stream, struct http2_link *link,
                        const struct http_side_ops *ops, void (*run)(struct task *));
void http2_stream_detach(struct http2_stream *stream);

/* Once it is detached and has no exchange. Its owner then frees it. */
void http2_stream_finish(struct http2_stream *stream);
