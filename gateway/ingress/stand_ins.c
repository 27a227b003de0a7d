#include "gateway/ingress/stand_ins.h"

#include <netinet/in.h>
#include <pthread.h>

#include <linux/netfilter_ipv4.h>

#include "base/cursor.h"
#include "base/memory.h"
#include "base/table.h"
#include "gateway/limits.h"

/* 198.18.1.0, in the range that RFC 2544 keeps off the Internet. The sandbox has 198.18.0.x. */
static const uint32_t first_stand_in = 198U << 24 | 18U << 16 | 1U << 8;

struct stand_ins {
    pthread_mutex_t lock;
    struct table slots_by_name;
    size_t assigned;
    char *names[STAND_INS_MAX];
};

struct stand_ins *stand_ins_new(void)
{
    struct stand_ins *stand_ins = must_alloc(sizeof *stand_ins);
    pthread_mutex_init(&stand_ins->lock, NULL);
    return stand_ins;
}

void stand_ins_free(struct stand_ins *stand_ins)
{
    for (size_t i = 0; i < stand_ins->assigned && i < STAND_INS_MAX; i++)
        free(stand_ins->names[i]);
    table_free(&stand_ins->slots_by_name, NULL);
    free(stand_ins);
}

static char **slot_for(struct stand_ins *stand_ins, const char *name)
{
    char **slot = table_find(&stand_ins->slots_by_name, slice_of(name));
    if (slot != NULL)
        return slot;
    slot = &stand_ins->names[stand_ins->assigned++ % STAND_INS_MAX];
    table_remove(&stand_ins->slots_by_name, slice_of(*slot));
    free(*slot);
    *slot = strdup(name);
    if (*slot != NULL && table_put(&stand_ins->slots_by_name, slice_of(*slot), slot))
        return slot;
    free(TAKE(*slot));
    return NULL;
}

bool stand_ins_assign(struct stand_ins *stand_ins, const struct host *name, struct address *out)
{
    pthread_mutex_lock(&stand_ins->lock);
    char **slot = slot_for(stand_ins, name->text);
    pthread_mutex_unlock(&stand_ins->lock);
    if (slot == NULL)
        return false;
    uint32_t number = htonl(first_stand_in + (uint32_t)(slot - stand_ins->names));
    *out = address_from_bytes((struct slice){ (const uint8_t *)&number, sizeof number });
    return true;
}

static uint32_t index_of(const struct address *address)
{
    return cursor_uint(&(struct cursor){ .rest = { address->bytes + 12, 4 } }, 4) - first_stand_in;
}

bool stand_ins_could_give(const struct address *address)
{
    return address_is_ipv4(address) && index_of(address) < STAND_INS_MAX;
}

static bool find_name(struct stand_ins *stand_ins, const struct address *address, struct host *out)
{
    if (!stand_ins_could_give(address))
        return false;
    pthread_mutex_lock(&stand_ins->lock);
    bool found = host_parse(slice_of(stand_ins->names[index_of(address)]), out);
    pthread_mutex_unlock(&stand_ins->lock);
    return found;
}

bool stand_ins_find_destination(struct stand_ins *stand_ins, int fd, struct destination *out)
{
    /* IP6T_SO_ORIGINAL_DST has the same number as the IPv4 option. */
    union socket_address original = { 0 };
    struct endpoint endpoint;
    if ((getsockopt(fd, SOL_IP, SO_ORIGINAL_DST, &original, &(socklen_t){ sizeof original }) != 0 &&
         getsockopt(fd, SOL_IPV6, SO_ORIGINAL_DST, &original, &(socklen_t){ sizeof original })) ||
        !endpoint_from_socket(&original.any, &endpoint))
        return false;
    out->port = endpoint.port;
    if (!find_name(stand_ins, &endpoint.address, &out->host))
        host_from_address(&endpoint.address, &out->host);
    return out->port != 0;
}
