#include "gateway/ingress/client_hello.h"

#include "base/cursor.h"
#include "gateway/limits.h"

enum { RECORD_MAX = 16384, TYPE_CLIENT_HELLO = 1, EXTENSION_SERVER_NAME = 0, NAME_TYPE_HOST = 0 };

static enum hello_result read_server_name(struct slice extension, struct host *name)
{
    struct cursor outer = { .rest = extension };
    struct cursor list = { .rest = cursor_counted(&outer, 2) };
    uint32_t type = cursor_uint(&list, 1);
    struct slice text = cursor_counted(&list, 2);
    bool is_alone = !list.starved && list.rest.len == 0 && outer.rest.len == 0;
    return is_alone && type == NAME_TYPE_HOST && host_parse(text, name) ? HELLO_NAMED
                                                                        : HELLO_BAD_NAME;
}

static enum hello_result read_hello(struct slice body, struct host *name)
{
    struct cursor c = { .rest = body };
    cursor_take(&c, 2 + 32); /* version and random */
    cursor_counted(&c, 1);   /* session */
    cursor_counted(&c, 2);   /* cipher suites */
    cursor_counted(&c, 1);   /* compression methods */
    struct cursor extensions = { .rest = c.rest.len > 0 ? cursor_counted(&c, 2) : c.rest };
    if (c.starved || c.rest.len > 0)
        return HELLO_MALFORMED;

    enum hello_result result = HELLO_UNNAMED;
    while (extensions.rest.len > 0) {
        uint32_t type = cursor_uint(&extensions, 2);
        struct slice extension = cursor_counted(&extensions, 2);
        if (extensions.starved)
            return HELLO_MALFORMED;
        /* With two names, the origin might go by the one that we did not check. */
        if (type == EXTENSION_SERVER_NAME)
            result = result == HELLO_UNNAMED ? read_server_name(extension, name) : HELLO_BAD_NAME;
    }
    return result;
}

/* Judges the handshake bytes that the records so far add up to. */
static enum hello_result read_handshake(struct slice handshake, struct host *name)
{
    struct cursor c = { .rest = handshake };
    if (cursor_uint(&c, 1) != TYPE_CLIENT_HELLO)
        return HELLO_MALFORMED;
    uint32_t length = cursor_uint(&c, 3);
    struct slice body = cursor_take(&c, length);
    if (c.starved)
        return length > CLIENT_HELLO_MAX ? HELLO_MALFORMED : HELLO_NEED_MORE;
    return c.rest.len == 0 ? read_hello(body, name) : HELLO_MALFORMED;
}

enum hello_result client_hello_parse(struct slice in, struct host *name)
{
    uint8_t handshake[CLIENT_HELLO_MAX];
    size_t gathered = 0;
    struct cursor c = { .rest = slice_head(in, CLIENT_HELLO_MAX) };
    while (c.rest.len > 0) {
        if (cursor_uint(&c, 1) != TLS_HANDSHAKE_RECORD)
            return HELLO_MALFORMED;
        uint32_t version = cursor_uint(&c, 2);
        uint32_t length = cursor_uint(&c, 2);
        if (!c.starved && (version >> 8 != 3 || length == 0 || length > RECORD_MAX))
            return HELLO_MALFORMED;
        struct slice fragment = cursor_take(&c, length);
        if (c.starved || fragment.len == 0)
            break;
        memcpy(handshake + gathered, fragment.ptr, fragment.len);
        gathered += fragment.len;
        enum hello_result result = read_handshake((struct slice){ handshake, gathered }, name);
        if (result != HELLO_NEED_MORE)
            return result;
    }
    return in.len >= CLIENT_HELLO_MAX ? HELLO_MALFORMED : HELLO_NEED_MORE;
}

bool client_hello_begins(struct slice in)
{
    struct cursor c = { .rest = in };
    uint32_t type = cursor_uint(&c, 1);
    uint32_t version = cursor_uint(&c, 2);
    uint32_t length = cursor_uint(&c, 2);
    /* Some servers skip an empty record, and read the hello behind it. */
    return type == TLS_HANDSHAKE_RECORD && version >> 8 == 3 &&
           (length == 0 || cursor_uint(&c, 1) == TYPE_CLIENT_HELLO);
}
