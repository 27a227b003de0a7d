/* A log has millions of rows, so these write straight to the buffer and build no JSON tree. */
#include "gateway/audit/row.h"

const struct audit_value *audit_row_get(const struct audit_row *row, const char *name)
{
    for (size_t i = 0;; i++) {
        CHECK(row->names[i] != NULL);
        if (strcmp(row->names[i], name) == 0)
            return &row->values[i];
    }
}

static void add_number(struct buffer *out, int64_t number)
{
    if (number < 0)
        buffer_add_byte(out, '-');
    buffer_add_number(out, number < 0 ? -(uint64_t)number : (uint64_t)number, 10);
}

/* Puts `escape` before each quotation mark, and before each `escape`. */
static void add_escaped(struct buffer *out, struct slice text, uint8_t escape)
{
    while (text.len > 0) {
        size_t quote = slice_find(text, '"');
        size_t plain = slice_find(slice_head(text, quote), escape);
        buffer_add(out, slice_head(text, plain));
        if (plain < text.len) {
            buffer_add_byte(out, escape);
            buffer_add_byte(out, text.ptr[plain]);
        }
        text = slice_skip(text, plain + 1);
    }
}

void audit_row_add_json(const struct audit_row *row, struct buffer *out)
{
    for (size_t i = 0; row->names[i] != NULL; i++) {
        const struct audit_value *value = &row->values[i];
        buffer_add(out, i == 0 ? SLICE("{\"") : SLICE(",\""));
        buffer_add_text(out, row->names[i]);
        if (value->kind == AUDIT_NULL) {
            buffer_add(out, SLICE("\":null"));
        } else if (value->kind == AUDIT_NUMBER) {
            buffer_add(out, SLICE("\":"));
            add_number(out, value->number);
        } else {
            buffer_add(out, SLICE("\":\""));
            add_escaped(out, value->text, '\\');
            buffer_add_byte(out, '"');
        }
    }
    buffer_add_byte(out, '}');
}

static bool starts_a_formula(struct slice text)
{
    text = slice_trim(text);
    return text.len > 0 && slice_has(SLICE("=+-@"), text.ptr[0]);
}

/* A spreadsheet set to split at semicolons starts a new cell after each, quoted or not. */
static void add_csv_text(struct buffer *out, struct slice text)
{
    bool quoted = slice_has(text, ',') || slice_has(text, '"') || slice_has(text, ';');
    if (quoted)
        buffer_add_byte(out, '"');
    while (text.len > 0) {
        size_t length = slice_find(text, ';') + 1;
        if (starts_a_formula(text))
            buffer_add_byte(out, '\'');
        add_escaped(out, slice_head(text, length), '"');
        text = slice_skip(text, length);
    }
    if (quoted)
        buffer_add_byte(out, '"');
}

void audit_row_add_csv(const struct audit_row *row, struct buffer *out)
{
    for (size_t i = 0; row->names[i] != NULL; i++) {
        if (row->values[i].kind == AUDIT_NUMBER)
            add_number(out, row->values[i].number);
        else
            add_csv_text(out, row->values[i].text);
        buffer_add_byte(out, row->names[i + 1] != NULL ? ',' : '\n');
    }
}

void audit_names_add_csv(const char *const *names, struct buffer *out)
{
    for (; *names != NULL; names++) {
        buffer_add_text(out, *names);
        buffer_add_byte(out, names[1] != NULL ? ',' : '\n');
    }
}
