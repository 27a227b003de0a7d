#include "gateway/http/http1_body.h"

#include <sys/param.h>

#include "gateway/http/http1_parse.h"
#include "gateway/limits.h"

#define FLAW(text) ((struct body_step){ .flaw = (text) })
#define NEED_MORE ((struct body_step){ 0 })

struct body_reader body_reader_for(const struct http_message *message)
{
    static const struct body_reader readers[] = {
        [BODY_NONE] = { READ_FINISHED },
        [BODY_SIZED] = { READ_SIZED },
        [BODY_CHUNKED] = { READ_CHUNK_SIZE },
        [BODY_UNTIL_CLOSE] = { READ_UNTIL_CLOSE },
    };
    return (struct body_reader){ readers[message->body].state, message->length };
}

uint64_t body_reader_clear_run(const struct body_reader *reader)
{
    if (reader->state == READ_UNTIL_CLOSE)
        return UINT64_MAX;
    return reader->state == READ_SIZED || reader->state == READ_CHUNK ? reader->left : 0;
}

void body_reader_skip(struct body_reader *reader, uint64_t count)
{
    CHECK(count <= body_reader_clear_run(reader));
    if (reader->state == READ_UNTIL_CLOSE || count == 0)
        return;
    reader->left -= count;
    if (reader->left == 0)
        reader->state = reader->state == READ_SIZED ? READ_FINISHED : READ_CHUNK_END;
}

/* Extensions are never passed on, so they need only be free of anything that ends a line. */
static bool is_extension(struct slice text)
{
    text = slice_trim(text);
    return text.len == 0 || (text.ptr[0] == ';' && !http_has_control(text));
}

static struct body_step read_size(struct body_reader *reader, struct slice in)
{
    size_t end = slice_find(slice_head(in, HTTP_CHUNK_LINE_MAX), '\n');
    if (end == HTTP_CHUNK_LINE_MAX)
        return FLAW("a chunk's size line is longer than 4 KiB");
    if (end == in.len)
        return NEED_MORE;
    if (end == 0 || in.ptr[end - 1] != '\r')
        return FLAW("a chunk's size line ends without a carriage return");

    struct slice line = slice_head(in, end - 1);
    uint64_t size = 0;
    size_t digits = 0;
    for (int digit; digits < line.len && (digit = ascii_hex_value(line.ptr[digits])) >= 0;) {
        if (size > INT64_MAX / 16)
            return FLAW("a chunk's size is too large");
        size = size * 16 + (uint64_t)digit;
        digits++;
    }
    if (digits == 0 || !is_extension(slice_skip(line, digits)))
        return FLAW("a chunk's size is not a hexadecimal number");
    *reader = (struct body_reader){ size > 0 ? READ_CHUNK : READ_TRAILERS, size };
    return (struct body_step){ .consumed = end + 1 };
}

static struct body_step read_chunk_end(struct body_reader *reader, struct slice in)
{
    const struct slice line_end = SLICE("\r\n");
    if (!slice_starts_with(line_end, slice_head(in, line_end.len)))
        return FLAW("a chunk is longer than its size");
    if (in.len < line_end.len)
        return NEED_MORE;
    reader->state = READ_CHUNK_SIZE;
    return (struct body_step){ .consumed = line_end.len };
}

static struct body_step read_trailers(struct body_reader *reader, struct slice in,
                                      struct http_fields *trailers)
{
    struct http_message section = { .fields = *trailers };
    struct parse_result result = http1_parse_trailers(in, &section);
    if (result.outcome == PARSE_NEED_MORE)
        return NEED_MORE;
    if (result.outcome != PARSE_OK)
        return FLAW(result.flaw != NULL ? result.flaw : "the trailers are too large");
    *trailers = section.fields;
    reader->state = READ_FINISHED;
    return (struct body_step){ .consumed = section.size };
}

struct body_step body_read(struct body_reader *reader, struct slice in,
                           struct http_fields *trailers)
{
    if (reader->state == READ_CHUNK_SIZE)
        return read_size(reader, in);
    if (reader->state == READ_CHUNK_END)
        return read_chunk_end(reader, in);
    if (reader->state == READ_TRAILERS)
        return read_trailers(reader, in, trailers);
    struct slice data = slice_head(in, MIN(in.len, body_reader_clear_run(reader)));
    body_reader_skip(reader, data.len);
    return (struct body_step){ .consumed = data.len, .data = data };
}
