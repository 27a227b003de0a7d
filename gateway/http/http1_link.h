/* http1_link.h - what an HTTP/1.1 connection does alike towards a client and towards an origin:
 * it gathers a head, and carries bodies between its stream and the exchange. */
#pragma once

#include "gateway/http/exchange.h"
#include "gateway/http/http1_body.h"

struct http1_link {
    struct task task;
    struct http_side side;
    struct stream *stream;
    struct body_reader incoming;
    enum http_body outgoing;
    enum { SENT_NOTHING, SENT_HEAD, SENT_ALL } sent;
    bool is_websocket;
    uint32_t examined; /* bytes of input that were too few for a head or for trailers */
};

/* Takes the stream over. */
void http1_link_start(struct http1_link *link, struct stream *stream,
                      const struct http_side_ops *ops, void (*run)(struct task *));

/* After a 101: from here on, all that comes and goes is one body each way. */
void http1_link_switch(struct http1_link *link);

/* IO_DONE once the input may hold a head that it did not hold before. If the parser then wants
 * more, call http1_link_want_more(). */
enum io http1_link_gather(struct http1_link *link);
void http1_link_want_more(struct http1_link *link);

/* Passes some of the incoming body on. IO_DONE once the exchange has had all of it; IO_END if it
 * was cut short; IO_FAILED, with *flaw, if it is malformed. */
enum io http1_link_receive(struct http1_link *link, const char **flaw);

/* Sends the backlog, and tells the exchange when there is room. */
enum io http1_link_flush(struct http1_link *link);

/* For http_side_ops. */
void http1_link_send_head(struct http1_link *link, const struct http_message *head,
                          enum http_body body, bool is_last);
void http1_link_send_data(struct http_side *side, struct slice data);
void http1_link_send_end(struct http_side *side, const struct http_fields *trailers);
bool http1_link_has_room(const struct http_side *side);
struct stream *http1_link_bare_stream(struct http_side *side);
