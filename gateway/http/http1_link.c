#include "gateway/http/http1_link.h"

#include "gateway/http/http1_write.h"
#include "gateway/limits.h"

enum { WORTH_SPLICING = 32 * 1024 };

void http1_link_start(struct http1_link *link, struct stream *stream,
                      const struct http_side_ops *ops, void (*run)(struct task *))
{
    *link = (struct http1_link){ .side = { ops, &link->task }, .stream = stream };
    task_start(&link->task, stream->task->loop, run);
    stream->task = &link->task;
}

void http1_link_switch(struct http1_link *link)
{
    link->is_websocket = true;
    link->incoming = (struct body_reader){ READ_UNTIL_CLOSE };
    link->outgoing = BODY_UNTIL_CLOSE;
    link->sent = SENT_HEAD;
}

/* ---- Receiving ---- */

/* A parser starts over each time. Without this, a peer that sends a byte at a time would make a
 * head cost the square of its size. */
static bool is_worth_parsing(const struct http1_link *link)
{
    struct slice input = stream_input(link->stream);
    struct slice fresh = slice_skip(input, link->examined);
    enum { SHORT = 256, STRIDE = 4096 };
    return fresh.len > 0 && (link->examined < SHORT || slice_has(fresh, '\n') ||
                             input.len / STRIDE > link->examined / STRIDE);
}

enum io http1_link_gather(struct http1_link *link)
{
    enum io io = is_worth_parsing(link) ? IO_DONE : stream_fill(link->stream);
    if (io != IO_DONE)
        return io;
    if (!is_worth_parsing(link)) {
        http1_link_want_more(link);
        return IO_WAIT;
    }
    link->examined = 0;
    return IO_DONE;
}

void http1_link_want_more(struct http1_link *link)
{
    link->examined = (uint32_t)stream_input(link->stream).len;
    task_wake(&link->task);
}

/* Passes on all that the input holds. Returns whether it held anything of use. */
static bool decode_input(struct http1_link *link, struct http_fields *trailers, const char **flaw)
{
    struct slice input = stream_input(link->stream);
    if (link->incoming.state == READ_TRAILERS && !is_worth_parsing(link))
        return false;
    size_t consumed = 0;
    for (struct body_step step; link->incoming.state != READ_FINISHED; consumed += step.consumed) {
        step = body_read(&link->incoming, slice_skip(input, consumed), trailers);
        *flaw = step.flaw;
        if (step.consumed == 0)
            break;
        if (step.data.len > 0)
            exchange_data(&link->side, step.data);
    }
    /* The trailers borrow from the input. */
    if (link->incoming.state == READ_FINISHED)
        exchange_end(&link->side, trailers);
    stream_consume(link->stream, consumed);
    link->examined = link->incoming.state == READ_TRAILERS ? (uint32_t)(input.len - consumed) : 0;
    return consumed > 0 || link->incoming.state == READ_FINISHED || *flaw != NULL;
}

static enum io fetch(struct http1_link *link)
{
    uint64_t run = body_reader_clear_run(&link->incoming);
    struct stream *to = run >= WORTH_SPLICING ? exchange_splice_target(&link->side) : NULL;
    if (to == NULL)
        return stream_fill(link->stream);
    size_t moved;
    enum io io = stream_splice(link->stream, to, run, &moved);
    body_reader_skip(&link->incoming, moved);
    exchange_spliced(&link->side, moved);
    return io;
}

enum io http1_link_receive(struct http1_link *link, const char **flaw)
{
    struct http_field storage[HTTP_FIELDS_MAX];
    struct http_fields trailers = { storage, 0, COUNT(storage) };
    *flaw = NULL;
    if (link->incoming.state != READ_FINISHED && !exchange_can_take(&link->side))
        return IO_WAIT;
    if (!decode_input(link, &trailers, flaw)) {
        enum io io = fetch(link);
        /* RFC 9112 section 9.8: without close_notify, such a body may be incomplete. WebSocket's
         * frames say for themselves whether they are. */
        if (link->incoming.state == READ_UNTIL_CLOSE && io == IO_END &&
            (link->stream->input == INPUT_ENDED || link->is_websocket))
            link->incoming.state = READ_FINISHED;
        else if (io != IO_DONE)
            return io == IO_WAIT ? IO_WAIT : IO_END;
        decode_input(link, &trailers, flaw);
    }
    if (*flaw != NULL)
        return IO_FAILED;
    if (link->incoming.state == READ_FINISHED)
        return IO_DONE;
    task_wake(&link->task);
    return IO_WAIT;
}

/* ---- Sending ---- */

enum io http1_link_flush(struct http1_link *link)
{
    enum io io = stream_flush(link->stream);
    if (io != IO_WAIT && link->side.exchange != NULL)
        exchange_drained(&link->side);
    return io;
}

void http1_link_send_head(struct http1_link *link, const struct http_message *head,
                          enum http_body body, bool is_last)
{
    http1_write_head(stream_draft(link->stream), head, body, is_last);
    link->outgoing = body;
    link->sent = http_is_final(head) ? SENT_HEAD : SENT_NOTHING;
    task_wake(&link->task);
}

void http1_link_send_data(struct http_side *side, struct slice data)
{
    struct http1_link *link = OWNER(side, struct http1_link, side);
    if (link->outgoing == BODY_NONE || data.len == 0)
        return;
    if (link->outgoing == BODY_CHUNKED)
        http1_write_chunk_start(stream_draft(link->stream), data.len);
    stream_write(link->stream, data);
    if (link->outgoing == BODY_CHUNKED)
        http1_write_chunk_end(stream_draft(link->stream));
    task_wake(&link->task);
}

void http1_link_send_end(struct http_side *side, const struct http_fields *trailers)
{
    struct http1_link *link = OWNER(side, struct http1_link, side);
    if (link->outgoing == BODY_CHUNKED)
        http1_write_last_chunk(stream_draft(link->stream), trailers);
    if (link->is_websocket)
        stream_end(link->stream, true);
    link->sent = SENT_ALL;
    task_wake(&link->task);
}

bool http1_link_has_room(const struct http_side *side)
{
    return stream_has_room(OWNER(side, const struct http1_link, side)->stream);
}

struct stream *http1_link_bare_stream(struct http_side *side)
{
    struct http1_link *link = OWNER(side, struct http1_link, side);
    return link->outgoing == BODY_SIZED || link->outgoing == BODY_UNTIL_CLOSE ? link->stream : NULL;
}
