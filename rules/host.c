#include "rules/host.h"

static bool is_name_byte(uint8_t byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') || byte == '-' ||
           byte == '_';
}

/* inet_aton() and URL parsers take a name that ends in a number for an IPv4 address. */
static bool is_number(struct slice label)
{
    bool is_hex = slice_starts_with(label, SLICE("0x"));
    for (size_t i = is_hex ? 2 : 0; i < label.len; i++) {
        int digit = ascii_hex_value(label.ptr[i]);
        if (digit < 0 || (digit > 9 && !is_hex))
            return false;
    }
    return true;
}

static bool name_parse(struct slice text, struct host *out)
{
    if (slice_ends_with(text, SLICE(".")))
        text.len--;
    /* With a dash in front, a name would be an option in any command that it is pasted into. */
    if (text.len == 0 || text.len > HOST_MAX || text.ptr[0] == '-')
        return false;
    size_t label = 0;
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = ascii_lower(text.ptr[i]);
        if (byte == '.' && i > label)
            label = i + 1;
        else if (!is_name_byte(byte) || i - label >= LABEL_MAX)
            return false;
        out->text[i] = (char)byte;
    }
    out->text[text.len] = '\0';
    out->is_name = true;
    out->address = (struct address){ 0 };
    return label < text.len && !is_number(slice_of(out->text + label));
}

bool host_parse(struct slice text, struct host *out)
{
    if (name_parse(text, out))
        return true;
    if (slice_starts_with(text, SLICE("[")) && slice_ends_with(text, SLICE("]")) &&
        slice_has(text, ':'))
        text = slice_head(slice_skip(text, 1), text.len - 2);
    struct address address;
    if (!address_parse(text, &address))
        return false;
    host_from_address(&address, out);
    return true;
}

void host_from_address(const struct address *address, struct host *out)
{
    out->is_name = false;
    out->address = *address;
    address_format(&out->address, out->text);
}

bool destination_parse(struct slice authority, uint16_t default_port, struct destination *out)
{
    size_t end = slice_starts_with(authority, SLICE("[")) ? slice_find(authority, ']') + 1
                                                          : slice_find(authority, ':');
    struct slice port = slice_skip(authority, end);
    uint64_t number = default_port;
    if (port.len > 0 &&
        (port.ptr[0] != ':' || !slice_to_number(slice_skip(port, 1), UINT16_MAX, &number)))
        return false;
    out->port = (uint16_t)number;
    return number != 0 && host_parse(slice_head(authority, end), &out->host);
}

bool destination_equal(const struct destination *a, const struct destination *b)
{
    return a->port == b->port && strcmp(a->host.text, b->host.text) == 0;
}

void destination_format(const struct destination *destination, uint16_t default_port,
                        struct buffer *out)
{
    const struct host *host = &destination->host;
    bool is_ipv6 = !host->is_name && !address_is_ipv4(&host->address);
    buffer_add_text(out, is_ipv6 ? "[" : "");
    buffer_add_text(out, host->text);
    buffer_add_text(out, is_ipv6 ? "]" : "");
    if (destination->port != default_port) {
        buffer_add_byte(out, ':');
        buffer_add_number(out, destination->port, 10);
    }
}
