/* pool.h - one worker's idle connections to origins, by destination and by whether they are TLS. */
#pragma once

#include <sys/queue.h>

#include "base/table.h"
#include "gateway/visit.h"

/* Part of an origin connection. */
struct pool_entry {
    struct http_side *side;
    struct stream *stream;
    struct destination destination;
    struct address address;
    struct pool_group *group; /* while it is idle in the pool */
    LIST_ENTRY(pool_entry) in_group;
};

/* Starts zeroed. */
struct pool {
    struct table groups;
    size_t idle;
};

/* Fails when the pool is full. */
MUST_USE bool pool_put(struct pool *pool, struct pool_entry *entry);

/* The most recently used connection that the visit could have dialled itself, or NULL. The visit
 * gets its address. */
struct http_side *pool_take(struct pool *pool, struct visit *visit);

/* Safe for an entry that is not in the pool. */
void pool_remove(struct pool *pool, struct pool_entry *entry);

/* Once it is empty. */
void pool_free(struct pool *pool);
