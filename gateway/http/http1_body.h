/* http1_body.h - takes the framing off an HTTP/1.1 body (RFC 9112 sections 6 and 7.1).
 * Does no I/O, allocation or logging. Every input byte is untrusted. */
#pragma once

#include "gateway/http/message.h"

struct body_reader {
    enum {
        READ_FINISHED,
        READ_SIZED,       /* `left` more bytes, and at least one */
        READ_UNTIL_CLOSE, /* only the connection can end it */
        READ_CHUNK_SIZE,
        READ_CHUNK, /* `left` more bytes, and at least one */
        READ_CHUNK_END,
        READ_TRAILERS,
    } state;
    uint64_t left;
};

/* One step. A `consumed` of 0 with no flaw means that more input is needed. */
struct body_step {
    size_t consumed;
    struct slice data; /* borrowed from the input; may be empty */
    const char *flaw;  /* static text */
};

struct body_reader body_reader_for(const struct http_message *message);

/* The step that finishes a chunked body fills `trailers`, which borrow from the input. */
MUST_USE struct body_step body_read(struct body_reader *reader, struct slice in,
                                    struct http_fields *trailers);

/* How many of the next bytes are surely data, and so need not be looked at. */
uint64_t body_reader_clear_run(const struct body_reader *reader);
void body_reader_skip(struct body_reader *reader, uint64_t count);
