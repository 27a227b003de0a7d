#include "gateway/http/http1_write.h"

#define LINE_END "\r\n"

static void write_fields(struct buffer *out, const struct http_fields *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        buffer_add(out, fields->items[i].name);
        buffer_add(out, SLICE(": "));
        buffer_add(out, fields->items[i].value);
        buffer_add(out, SLICE(LINE_END));
    }
    buffer_add(out, SLICE(LINE_END));
}

static void write_request_start(struct buffer *out, const struct http_message *request)
{
    buffer_add(out, request->method);
    buffer_add(out, SLICE(" "));
    if (request->is_for_proxy) {
        buffer_add(out, SLICE("http://"));
        buffer_add(out, request->authority);
    }
    /* RFC 9112 section 3.2.4: in a URL, an empty path stands for the asterisk. */
    if (!request->is_for_proxy || !slice_equal(request->path, SLICE("*")))
        buffer_add(out, request->path);
    buffer_add(out, request->query);
    buffer_add(out, SLICE(" HTTP/1.1" LINE_END "Host: "));
    buffer_add(out, request->authority);
    buffer_add(out, SLICE(LINE_END));
    buffer_add(out, request->proxy_lines);
}

static void write_response_start(struct buffer *out, const struct http_message *response)
{
    buffer_add(out, SLICE("HTTP/1.1 "));
    buffer_add_number(out, response->status, 10);
    buffer_add(out, SLICE(" "));
    buffer_add(out, response->phrase);
    buffer_add(out, SLICE(LINE_END));
}

void http1_write_head(struct buffer *out, const struct http_message *message, enum http_body body,
                      bool is_last)
{
    if (message->method.len > 0)
        write_request_start(out, message);
    else
        write_response_start(out, message);
    if (body == BODY_CHUNKED) {
        buffer_add(out, SLICE("Transfer-Encoding: chunked" LINE_END));
    } else if (message->has_length) {
        buffer_add(out, SLICE("Content-Length: "));
        buffer_add_number(out, message->length, 10);
        buffer_add(out, SLICE(LINE_END));
    }
    if (message->is_websocket)
        buffer_add(out, SLICE("Connection: Upgrade" LINE_END "Upgrade: websocket" LINE_END));
    else if (is_last)
        buffer_add(out, SLICE("Connection: close" LINE_END));
    write_fields(out, &message->fields);
}

void http1_write_chunk_start(struct buffer *out, size_t size)
{
    CHECK(size > 0); /* an empty chunk would end the body */
    buffer_add_number(out, size, 16);
    buffer_add(out, SLICE(LINE_END));
}

void http1_write_chunk_end(struct buffer *out)
{
    buffer_add(out, SLICE(LINE_END));
}

void http1_write_last_chunk(struct buffer *out, const struct http_fields *trailers)
{
    buffer_add(out, SLICE("0" LINE_END));
    write_fields(out, trailers);
}
