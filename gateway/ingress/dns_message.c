#include "gateway/ingress/dns_message.h"

#include "base/cursor.h"

enum {
    FLAG_RESPONSE = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    HEADER_SIZE = 12,
    POINTER = 0xc000,
    TYPE_A = 1,
    CLASS_INTERNET = 1,
    TTL_S = 60,
};

/* A query's first name has nothing before it to point to, so a pointer is an error. */
static enum dns_code read_name(struct cursor *c, struct host *out)
{
    uint8_t text[HOST_MAX + 1];
    size_t length = 0;
    bool is_plain = true;
    for (struct slice label; (label = cursor_counted(c, 1)).len > 0;) {
        if (label.len > LABEL_MAX || label.len >= sizeof text - length)
            return DNS_FORMAT_ERROR;
        is_plain &= !slice_has(label, '.');
        memcpy(text + length, label.ptr, label.len);
        length += label.len;
        text[length++] = '.';
    }
    return is_plain && host_parse((struct slice){ text, length }, out) && out->is_name
               ? DNS_NO_ERROR
               : DNS_NO_SUCH_NAME;
}

bool dns_parse_query(struct slice in, struct dns_query *out)
{
    struct cursor c = { .rest = in };
    *out = (struct dns_query){ .id = (uint16_t)cursor_uint(&c, 2) };
    out->flags = (uint16_t)cursor_uint(&c, 2);
    uint32_t questions = cursor_uint(&c, 2);
    cursor_take(&c, 6); /* the other sections are ignored */
    if (c.starved || (out->flags & FLAG_RESPONSE) != 0)
        return false;

    struct slice start = c.rest;
    out->code = read_name(&c, &out->name);
    uint32_t type = cursor_uint(&c, 2);
    uint32_t class = cursor_uint(&c, 2);
    out->wants_ipv4 = type == TYPE_A && class == CLASS_INTERNET;
    if ((out->flags & FLAG_OPCODE) != 0)
        out->code = DNS_NOT_IMPLEMENTED;
    else if (c.starved || questions != 1 || out->code == DNS_FORMAT_ERROR)
        out->code = DNS_FORMAT_ERROR;
    else
        out->question = slice_head(start, start.len - c.rest.len);
    return true;
}

static void add_words(struct buffer *out, const unsigned *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_add_byte(out, (uint8_t)(words[i] >> 8));
        buffer_add_byte(out, (uint8_t)words[i]);
    }
}

void dns_add_answer(struct buffer *out, const struct dns_query *query, const struct address *ipv4)
{
    unsigned flags = FLAG_RESPONSE | FLAG_RECURSION_AVAILABLE | query->code |
                     (query->flags & (FLAG_OPCODE | FLAG_RECURSION_DESIRED));
    const unsigned header[] = { query->id, flags, query->question.len > 0, ipv4 != NULL, 0, 0 };
    add_words(out, header, COUNT(header));
    buffer_add(out, query->question);
    if (ipv4 == NULL)
        return;
    const unsigned record[] = { POINTER | HEADER_SIZE, TYPE_A, CLASS_INTERNET, 0, TTL_S, 4 };
    add_words(out, record, COUNT(record));
    buffer_add(out, (struct slice){ ipv4->bytes + 12, 4 });
}
