/* inserter.h - turns one writer's batches into rows. The caller holds a transaction.
 * Each function returns SQLite's result code. After a rollback, free it and make a new one. */
#pragma once

#include <sqlite3.h>

#include "base/slice.h"
#include "gateway/audit/writer.h"

/* Tells this writer from all others, in any file on any machine. */
struct writer_uid {
    uint8_t bytes[16];
};

struct inserter;

/* Stores the writer's own row, unless it is there already. *out is set even on failure. */
int inserter_new(sqlite3 *db, const struct writer_uid *uid, const struct audit_run *run,
                 struct inserter **out);
void inserter_free(struct inserter *inserter);

/* Stores the batches' entries in the order of their sequence numbers. Consumes the slices. */
int inserter_add(struct inserter *inserter, struct slice *batches, size_t count);
