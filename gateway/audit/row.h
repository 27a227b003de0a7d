/* row.h - a record or a total as readers get it, and its forms for other programs. No I/O. */
#pragma once

#include "base/buffer.h"

struct audit_value {
    enum { AUDIT_NULL, AUDIT_NUMBER, AUDIT_TEXT } kind;
    int64_t number;
    struct slice text; /* printable UTF-8 */
};

/* It borrows everything. */
struct audit_row {
    const char *const *names; /* ends with NULL */
    const struct audit_value *values;
};

/* `name` is one of the row's. */
const struct audit_value *audit_row_get(const struct audit_row *row, const char *name);

/* One object, with no line end. */
void audit_row_add_json(const struct audit_row *row, struct buffer *out);

/* One line each. A spreadsheet takes no cell for a formula. */
void audit_row_add_csv(const struct audit_row *row, struct buffer *out);
void audit_names_add_csv(const char *const *names, struct buffer *out);

/* Printable ASCII, as nearly all text is: there is nothing in it to escape. */
static inline bool audit_text_is_plain(struct slice text)
{
    bool plain = true;
    for (size_t i = 0; i < text.len; i++)
        plain &= text.ptr[i] >= ' ' && text.ptr[i] <= '~';
    return plain;
}
