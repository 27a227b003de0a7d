#include "base/text.h"

#include <sys/param.h>

static bool is_printable(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool reorders = code == 0x61c || code == 0x200e || code == 0x200f ||
                    (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return !control && !reorders && !surrogate && code <= 0x10ffff;
}

/* The length of the printable character that starts the text, or 0. mbrtowc() would depend on
 * the locale, which Postern never sets. */
static size_t printable_length(struct slice text)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    uint8_t lead = text.ptr[0];
    if (lead < 0x80)
        return is_printable(lead) ? 1 : 0;
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf7 || length > text.len)
        return 0;
    uint32_t code = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text.ptr[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text.ptr[i] & 0x3f);
    }
    return code >= smallest[length] && is_printable(code) ? length : 0;
}

void text_add_printable(struct buffer *out, struct slice text)
{
    while (text.len > 0) {
        size_t length = printable_length(text);
        if (length > 0)
            buffer_add(out, slice_head(text, length));
        else
            buffer_format(out, "\\x%02x", text.ptr[0]);
        text = slice_skip(text, MAX(length, 1));
    }
}

static bool needs_quotes(struct slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = ascii_lower(text.ptr[i]);
        bool plain = (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9');
        if (!plain && !slice_has(SLICE("%+,-./:@_"), byte))
            return true;
    }
    return text.len == 0;
}

void text_add_shell_word(struct buffer *out, struct slice text)
{
    if (!needs_quotes(text)) {
        buffer_add(out, text);
        return;
    }
    buffer_add_byte(out, '\'');
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] == '\'')
            buffer_add_text(out, "'\\''");
        else
            buffer_add_byte(out, text.ptr[i]);
    }
    buffer_add_byte(out, '\'');
}

enum { LONGEST_WORD = 64 };

static size_t edit_distance(struct slice a, struct slice b)
{
    size_t row[LONGEST_WORD + 1];
    for (size_t j = 0; j <= b.len; j++)
        row[j] = j;
    for (size_t i = 0; i < a.len; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.len; j++) {
            size_t replace = diagonal + (ascii_lower(a.ptr[i]) != ascii_lower(b.ptr[j]));
            diagonal = row[j + 1];
            row[j + 1] = MIN(replace, MIN(row[j], row[j + 1]) + 1);
        }
    }
    return row[b.len];
}

static size_t shared_start(struct slice a, struct slice b)
{
    size_t length = 0;
    while (length < a.len && length < b.len && a.ptr[length] == b.ptr[length])
        length++;
    return length;
}

const char *text_nearest(struct slice word, const char *const *candidates)
{
    word = slice_head(word, LONGEST_WORD);
    const char *nearest = NULL;
    size_t least = MAX(word.len / 2, 2) + 1;
    for (; *candidates != NULL; candidates++) {
        size_t distance = edit_distance(slice_of(*candidates), word);
        /* Slips are rarest at the start of a word. */
        if (distance < least ||
            (distance == least && nearest != NULL &&
             shared_start(slice_of(*candidates), word) > shared_start(slice_of(nearest), word))) {
            least = distance;
            nearest = *candidates;
        }
    }
    return nearest;
}
