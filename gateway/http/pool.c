#include "gateway/http/pool.h"

#include <stdlib.h>

#include "gateway/limits.h"
#include "gateway/net/stream.h"

struct pool_key {
    uint16_t port;
    uint8_t is_tls, host_length;
    char host[HOST_MAX];
};

/* Exists only while it has entries. */
struct pool_group {
    LIST_HEAD(, pool_entry) entries;
    struct pool_key key;
};

static struct slice key_bytes(const struct pool_key *key)
{
    return (struct slice){ (const void *)key, offsetof(struct pool_key, host) + key->host_length };
}

static struct slice make_key(const struct destination *destination, bool is_tls,
                             struct pool_key *key)
{
    key->port = destination->port;
    key->is_tls = is_tls;
    key->host_length = (uint8_t)strlen(destination->host.text);
    memcpy(key->host, destination->host.text, key->host_length);
    return key_bytes(key);
}

bool pool_put(struct pool *pool, struct pool_entry *entry)
{
    if (pool->idle == POOLED_MAX)
        return false;
    struct pool_key key;
    struct pool_group *group =
        table_find(&pool->groups, make_key(&entry->destination, entry->stream->tls != NULL, &key));
    if (group == NULL) {
        if ((group = malloc(sizeof *group)) == NULL)
            return false;
        *group = (struct pool_group){ .key = key };
        if (!table_put(&pool->groups, key_bytes(&group->key), group)) {
            free(group);
            return false;
        }
    }
    LIST_INSERT_HEAD(&group->entries, entry, in_group);
    entry->group = group;
    pool->idle++;
    return true;
}

struct http_side *pool_take(struct pool *pool, struct visit *visit)
{
    const struct question *question = &visit->ruling.question;
    struct pool_key key;
    const struct pool_group *group =
        table_find(&pool->groups, make_key(question->destination, question->is_tls, &key));
    struct pool_entry *entry = group != NULL ? LIST_FIRST(&group->entries) : NULL;
    /* A readable one has news that its task has not yet seen, most likely its end. */
    while (entry != NULL && entry->stream->readable)
        entry = LIST_NEXT(entry, in_group);
    if (entry == NULL)
        return NULL;

    /* It may have been dialled under another rule, one that allows a private address. */
    struct decision decision = visit_guard(visit, &entry->address);
    if (!decision_allows(&decision))
        return NULL;
    pool_remove(pool, entry);
    visit->has_address = true;
    visit->address = entry->address;
    return entry->side;
}

void pool_remove(struct pool *pool, struct pool_entry *entry)
{
    struct pool_group *group = TAKE(entry->group);
    if (group == NULL)
        return;
    LIST_REMOVE(entry, in_group);
    pool->idle--;
    if (LIST_EMPTY(&group->entries))
        free(table_remove(&pool->groups, key_bytes(&group->key)));
}

void pool_free(struct pool *pool)
{
    CHECK(pool->idle == 0);
    table_free(&pool->groups, NULL);
}
