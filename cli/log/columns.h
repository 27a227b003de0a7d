/* columns.h - lines up cells of printable text. */
#pragma once

#include "base/buffer.h"

enum { COLUMNS_MAX = 8 };

/* Starts zeroed, but for `alignments`. Widths only grow, so later rows fit under earlier ones. */
struct columns {
    const char *alignments; /* 'l' or 'r' for each column */
    struct buffer cells;    /* a tab ends each cell but a row's last, which a newline ends */
    size_t widths[COLUMNS_MAX];
};

/* Moves the rows that are in `cells` to *out. */
void columns_flush(struct columns *columns, struct buffer *out);
