/* printer.h - gathers rows in one of the three formats, and prints them when told to. */
#pragma once

#include "base/error.h"
#include "cli/log/columns.h"
#include "gateway/audit/row.h"

enum log_format { FORMAT_TABLE, FORMAT_JSON, FORMAT_CSV };

struct printer {
    enum log_format format;
    int64_t rows; /* so far */
    struct columns columns;
    struct buffer text;
};

/* `names` are those that the rows will have. */
struct printer printer_make(enum log_format format, const char *const *names);
void printer_free(struct printer *printer);

/* An audit_visitor whose context is the printer. */
void printer_add(const struct audit_row *row, void *printer);

/* Whether enough has gathered to be worth printing before the end. */
bool printer_is_full(const struct printer *printer);
MUST_USE bool printer_flush(struct printer *printer, struct error *err);
