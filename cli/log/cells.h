/* cells.h - records and totals as a person reads them. */
#pragma once

#include "cli/log/columns.h"
#include "gateway/audit/row.h"

/* Each adds one row, after the headings if it is the first. */
void cells_add_record(struct columns *columns, const struct audit_row *row);
void cells_add_total(struct columns *columns, const struct audit_row *row);
