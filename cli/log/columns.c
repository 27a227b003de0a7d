#include "cli/log/columns.h"

#include <sys/param.h>

/* A wider cell pushes its own row's rest aside, and nobody else's. */
enum { WIDEST_COLUMN = 40, GAP = 2 };

static size_t width_of(struct slice text)
{
    size_t characters = 0;
    for (size_t i = 0; i < text.len; i++)
        characters += (text.ptr[i] & 0xc0) != 0x80;
    return characters;
}

static void add_spaces(struct buffer *out, size_t count)
{
    while (count-- > 0)
        buffer_add_byte(out, ' ');
}

static void measure_row(struct columns *columns, struct slice row)
{
    for (size_t i = 0; row.len > 0; i++) {
        CHECK(i < strlen(columns->alignments));
        size_t width = width_of(slice_split(&row, '\t'));
        columns->widths[i] = MAX(columns->widths[i], MIN(width, WIDEST_COLUMN));
    }
}

static void add_row(const struct columns *columns, struct slice row, struct buffer *out)
{
    for (size_t i = 0; row.len > 0; i++) {
        struct slice cell = slice_split(&row, '\t');
        size_t spare = columns->widths[i] - MIN(width_of(cell), columns->widths[i]);
        bool is_right = columns->alignments[i] == 'r';
        add_spaces(out, is_right ? spare : 0);
        buffer_add(out, cell);
        if (row.len > 0)
            add_spaces(out, GAP + (is_right ? 0 : spare));
    }
    buffer_add_byte(out, '\n');
}

void columns_flush(struct columns *columns, struct buffer *out)
{
    for (struct slice rest = buffer_bytes(&columns->cells); rest.len > 0;)
        measure_row(columns, slice_split(&rest, '\n'));
    for (struct slice rest = buffer_bytes(&columns->cells); rest.len > 0;)
        add_row(columns, slice_split(&rest, '\n'), out);
    out->failed |= columns->cells.failed;
    buffer_free(&columns->cells);
}
