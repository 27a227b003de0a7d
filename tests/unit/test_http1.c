#include "gateway/http/http1_body.h"
#include "gateway/http/http1_parse.h"
#include "gateway/http/http1_write.h"
#include "gateway/limits.h"
#include "tests/unit/unit.h"

#define GET "GET / HTTP/1.1\r\nHost: a.test\r\n"
#define POST "POST / HTTP/1.1\r\nHost: a.test\r\n"
#define OK "HTTP/1.1 200 OK\r\n"

struct head_case {
    struct slice in;
    const char *written; /* what the next hop gets, or NULL if it is malformed */
};

static const struct head_case requests[] = {
    { BYTES(GET "\r\n"), GET "\r\n" },
    { BYTES("\r\n" GET "\r\n"), GET "\r\n" },
    { BYTES("GET /a%2f/../b?c=/d HTTP/1.1\r\nhOST:\ta.test \r\nA:\r\nB: 1\r\nA: \xff\r\n\r\n"),
      "GET /a%2f/../b?c=/d HTTP/1.1\r\nHost: a.test\r\nA: \r\nB: 1\r\nA: \xff\r\n\r\n" },
    { BYTES("GET HTTP://b.test:81?q HTTP/1.1\r\nHost: a.test\r\n\r\n"),
      "GET /?q HTTP/1.1\r\nHost: b.test:81\r\n\r\n" },
    { BYTES("OPTIONS https://b.test HTTP/1.0\r\n\r\n"),
      "OPTIONS * HTTP/1.1\r\nHost: b.test\r\nConnection: close\r\n\r\n" },
    { BYTES(GET "X: 1\r\nConnection: x, Host,,close\r\nTE: trailers\r\nUpgrade: h2c\r\n"
                "Proxy-Authorization: p\r\nTransfer_Encoding: chunked\r\nY: 2\r\n\r\n"),
      GET "Connection: close\r\nY: 2\r\n\r\n" },
    { BYTES(POST "Content-Length: 007\r\nConnection: content-length\r\n\r\n"),
      POST "Content-Length: 7\r\n\r\n" },
    { BYTES(POST "transfer-encoding: Chunked\r\n\r\n"), POST "Transfer-Encoding: chunked\r\n\r\n" },
    { BYTES("GET / HTTP/1.1\r\n\r\n") },
    { BYTES("GET / HTTP/1.1\n") },
    { BYTES("GET /\r\n") },
    { BYTES("GET  / HTTP/1.1\r\n") },
    { BYTES("GET / HTTP/1.1 \r\n") },
    { BYTES("GET / HTTP/2.0\r\n") },
    { BYTES("GET /a\tb HTTP/1.1\r\n") },
    { BYTES("GET /a#b HTTP/1.1\r\n") },
    { BYTES("GET * HTTP/1.1\r\n") },
    { BYTES("GET ftp://a.test/ HTTP/1.1\r\n") },
    { BYTES("\x16") },
    { BYTES(GET "Host: a.test\r\n") },
    { BYTES("GET http://a.test/ HTTP/1.1\r\nHost: a@b\r\n") },
    { BYTES(GET "A : 1\r\n") },
    { BYTES(GET "A: 1\r\n 2\r\n") },
    { BYTES(GET "A: 1\r2\r\n") },
    { BYTES(GET "A: \0\r\n") },
    { BYTES(GET ": 1\r\n") },
    { BYTES(POST "Content-Length: +1\r\n") },
    { BYTES(POST "Content-Length: 1, 1\r\n") },
    { BYTES(POST "Content-Length: 9223372036854775808\r\n") },
    { BYTES(POST "Content-Length: 1\r\nContent-Length: 1\r\n") },
    { BYTES(POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n") },
    { BYTES(POST "Transfer-Encoding: gzip, chunked\r\n") },
    { BYTES(POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n") },
    { BYTES("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n") },
    { BYTES("CONNECT a.test:1 HTTP/1.1\r\nContent-Length: 1\r\n\r\n") },
};

static const struct head_case responses[] = {
    { BYTES("HTTP/1.1 200\nA : 1\nContent-Length: 2\ncontent-length: 2\n\n"),
      "HTTP/1.1 200 \r\nContent-Length: 2\r\nA: 1\r\n\r\n" },
    { BYTES(OK "\r\n"), OK "Connection: close\r\n\r\n" },
    { BYTES("HTTP/1.1 204 None\r\nContent-Length: 5\r\n\r\n"), "HTTP/1.1 204 None\r\n\r\n" },
    { BYTES("HTTP/1.1 304 Same\r\nTransfer-Encoding: chunked\r\n\r\n"),
      "HTTP/1.1 304 Same\r\n\r\n" },
    { BYTES("S") },
    { BYTES("HTTP/1.1 99 Low\r\n") },
    { BYTES("HTTP/1.1 2000 Long\r\n") },
    { BYTES("HTTP/1.1 200 A\rB\r\n") },
    { BYTES(OK "A: 1\r\n 2\r\n") },
    { BYTES(OK "Content-Length: 1\r\nContent-Length: 2\r\n") },
    { BYTES(OK "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n") },
};

static enum parse_outcome parse(struct slice in, bool is_response, struct buffer *written)
{
    struct http_field storage[HTTP_FIELDS_MAX];
    struct http_message message = { .fields = { storage, 0, COUNT(storage) } };
    struct parse_result result =
        is_response ? http1_parse_response(in, false, &message) : http1_parse_request(in, &message);
    if (result.outcome == PARSE_OK && written != NULL) {
        assert_int_equal(message.size, in.len);
        http1_write_head(written, &message, message.body, message.is_last);
    }
    return result.outcome;
}

static void check_heads(const struct head_case *cases, size_t count, bool is_response)
{
    for (size_t i = 0; i < count; i++) {
        AUTO(buffer_free) struct buffer written = { 0 };
        enum parse_outcome wanted = cases[i].written != NULL ? PARSE_OK : PARSE_MALFORMED;
        if (parse(cases[i].in, is_response, &written) != wanted)
            fail_msg("%.*s", SLICE_ARGS(cases[i].in));
        assert_string_equal(buffer_text(&written), wanted == PARSE_OK ? cases[i].written : "");
        for (size_t length = 0; length < cases[i].in.len; length++)
            if (parse(slice_head(cases[i].in, length), is_response, NULL) != PARSE_NEED_MORE)
                fail_msg("the first %zu bytes of %.*s", length, SLICE_ARGS(cases[i].in));
    }
}

TEST(a_request_is_written_anew_or_refused_and_never_before_its_last_byte)
{
    check_heads(requests, COUNT(requests), false);
}

TEST(a_response_may_have_harmless_blemishes)
{
    check_heads(responses, COUNT(responses), true);
}

static enum parse_outcome parse_repeated(const char *start, const char *middle, size_t times,
                                         const char *end)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    buffer_add_text(&text, start);
    for (size_t i = 0; i < times; i++)
        buffer_add_text(&text, middle);
    buffer_add_text(&text, end);
    return parse(buffer_bytes(&text), false, NULL);
}

TEST(limits_are_exact_and_need_no_end_of_line)
{
    const char *version = " HTTP/1.0\r\n\r\n";
    assert_int_equal(parse_repeated("GET ", "/", HTTP_TARGET_MAX, version), PARSE_OK);
    assert_int_equal(parse_repeated("GET ", "/", HTTP_TARGET_MAX + 1, ""), PARSE_TARGET_TOO_LONG);
    assert_int_equal(parse_repeated(GET, "A: 1\r\n", HTTP_FIELDS_MAX - 1, "\r\n"), PARSE_OK);
    assert_int_equal(parse_repeated(GET, "TE: x\r\n", HTTP_FIELDS_MAX, ""), PARSE_TOO_LARGE);
    size_t room = HTTP_HEAD_MAX - strlen(GET "A: \r\n\r\n");
    assert_int_equal(parse_repeated(GET "A: ", "x", room, "\r\n\r\n"), PARSE_OK);
    assert_int_equal(parse_repeated(GET "A: ", "x", room + 4, ""), PARSE_TOO_LARGE);
}

/* Offers `step` more bytes at a time. The result ends in "!" for a flaw, or "." and the rest. */
static void read_chunked(struct slice in, size_t step, struct buffer *out)
{
    struct http_field storage[4];
    struct http_fields trailers = { storage, 0, COUNT(storage) };
    struct body_reader reader = body_reader_for(&(struct http_message){ .body = BODY_CHUNKED });
    size_t consumed = 0;
    for (size_t offered = 0; reader.state != READ_FINISHED;) {
        struct body_step got =
            body_read(&reader, slice_skip(slice_head(in, offered), consumed), &trailers);
        if (got.flaw != NULL || (got.consumed == 0 && offered >= in.len)) {
            buffer_add_text(out, got.flaw != NULL ? "!" : "");
            return;
        }
        buffer_add(out, got.data);
        consumed += got.consumed;
        offered += got.consumed == 0 ? step : 0;
    }
    for (size_t i = 0; i < trailers.count; i++)
        buffer_format(out, "[%.*s]", SLICE_ARGS(trailers.items[i].name));
    buffer_format(out, ".%.*s", SLICE_ARGS(slice_skip(in, consumed)));
}

TEST(chunks_read_the_same_however_they_arrive)
{
    static const char *const cases[][2] = {
        { "2\r\nab\r\nA ;x=\"y\"\r\n0123456789\r\n0\r\n\r\nnext", "ab0123456789.next" },
        { "00000000000000000001\r\na\r\n0\r\nSum: 1\r\nContent-Length: 2\r\n\r\n", "a[Sum]." },
        { "5\r\nab", "ab" },
        { "1\na", "!" },
        { "1\r\nab\r\n", "a!" },
        { "1\r\na\n", "a!" },
        { "1;a\rb\r\n", "!" },
        { "0x1\r\n", "!" },
        { "-1\r\n", "!" },
        { " 1\r\n", "!" },
        { "\r\n", "!" },
        { "10000000000000001\r\n", "!" },
        { "0\r\n\n", "!" },
        { "0\r\nGET / HTTP/1.1\r\n\r\n", "!" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        for (size_t step = 1; step <= strlen(cases[i][0]); step++) {
            AUTO(buffer_free) struct buffer out = { 0 };
            read_chunked(slice_of(cases[i][0]), step, &out);
            assert_string_equal(buffer_text(&out), cases[i][1]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_written_anew_or_refused_and_never_before_its_last_byte),
        cmocka_unit_test(a_response_may_have_harmless_blemishes),
        cmocka_unit_test(limits_are_exact_and_need_no_end_of_line),
        cmocka_unit_test(chunks_read_the_same_however_they_arrive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
