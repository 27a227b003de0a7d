/* Names form a tree of labels, read from the right, whose edges all live in one hash table.
 * A label with wildcards is filed under its fixed ends: "eu-*-api" under "eu-" and "-api". Each
 * node lists the lengths of the ends below it, so a look-up costs one probe for each such shape,
 * however many labels share it. An address range is filed under its length and first address. */
#include "rules/index.h"

#include "base/memory.h"
#include "rules/address_class.h"

struct shape {
    uint8_t head, tail;
};

struct index_node {
    const struct rule *rules;       /* whose patterns end here */
    const struct rule *rules_below; /* whose patterns go on with "*." */
    struct shape *shapes;
    size_t shape_count;
    bool has_plain_children;
    uint8_t key[];
};

struct key {
    size_t length;
    uint8_t bytes[sizeof(uintptr_t) + LABEL_MAX + 1];
};

static void key_add(struct key *key, struct slice part)
{
    CHECK(part.len <= sizeof key->bytes - key->length);
    if (part.len > 0)
        memcpy(key->bytes + key->length, part.ptr, part.len);
    key->length += part.len;
}

static struct slice key_start(struct key *key, uintptr_t parent, struct slice first)
{
    key->length = 0;
    key_add(key, (struct slice){ (const uint8_t *)&parent, sizeof parent });
    key_add(key, first);
    return (struct slice){ key->bytes, key->length };
}

static struct slice shaped_key(struct key *key, const struct index_node *parent, struct slice label,
                               struct shape shape)
{
    key_start(key, (uintptr_t)parent, slice_head(label, shape.head));
    key_add(key, SLICE(WILDCARD));
    key_add(key, slice_skip(label, label.len - shape.tail));
    return (struct slice){ key->bytes, key->length };
}

/* The length stands where a name's key has its parent; no node lives at so low an address. */
static struct slice range_key(struct key *key, const struct address *address, unsigned bits)
{
    struct address first = address_masked(address, bits);
    return key_start(key, bits, (struct slice){ first.bytes, sizeof first.bytes });
}

static struct index_node *find_or_add(struct rule_index *index, struct slice key)
{
    struct index_node *node = table_find(&index->nodes, key);
    if (node != NULL)
        return node;
    node = must_alloc(sizeof *node + key.len);
    memcpy(node->key, key.ptr, key.len);
    must_succeed(table_put(&index->nodes, (struct slice){ node->key, key.len }, node));
    return node;
}

static struct index_node *add_label(struct rule_index *index, struct index_node *parent,
                                    struct slice label)
{
    struct key key;
    if (!slice_has(label, WILDCARD[0])) {
        parent->has_plain_children = true;
        return find_or_add(index, key_start(&key, (uintptr_t)parent, label));
    }
    struct shape shape = { .head = (uint8_t)slice_find(label, WILDCARD[0]) };
    while (label.ptr[label.len - 1 - shape.tail] != WILDCARD[0])
        shape.tail++;
    size_t i = 0;
    while (i < parent->shape_count && memcmp(&parent->shapes[i], &shape, sizeof shape) != 0)
        i++;
    if (i == parent->shape_count)
        *APPEND(parent->shapes, parent->shape_count) = shape;
    return find_or_add(index, shaped_key(&key, parent, label, shape));
}

static const struct rule **list_for_name(struct rule_index *index, struct slice pattern)
{
    if (index->names == NULL)
        index->names = find_or_add(index, SLICE("root"));
    bool any_depth = name_has_any_depth(pattern);
    struct index_node *node = index->names;
    for (pattern = slice_skip(pattern, any_depth ? 2 : 0); pattern.len > 0;)
        node = add_label(index, node, name_take_label(&pattern));
    return any_depth ? &node->rules_below : &node->rules;
}

static const struct rule **list_for_range(struct rule_index *index, const struct rule *rule)
{
    struct key key;
    uint8_t bits = (uint8_t)rule->prefix_bits;
    if (!slice_has((struct slice){ index->prefix_lengths, index->prefix_length_count }, bits))
        *APPEND(index->prefix_lengths, index->prefix_length_count) = bits;
    return &find_or_add(index, range_key(&key, &rule->prefix, bits))->rules;
}

void index_add(struct rule_index *index, struct rule *rule)
{
    const struct rule **list = rule->name != NULL ? list_for_name(index, slice_of(rule->name))
                                                  : list_for_range(index, rule);
    rule->next_in_index = *list;
    *list = rule;
}

static void free_node(void *node)
{
    free(((struct index_node *)node)->shapes);
    free(node);
}

void index_free(struct rule_index *index)
{
    table_free(&index->nodes, free_node);
    free(index->prefix_lengths);
    *index = (struct rule_index){ 0 };
}

/* One level of the depth-first walk. */
struct level {
    const struct index_node *node;
    struct slice rest; /* the labels not yet matched */
    size_t tried;      /* edges: the plain one, then one for each shape */
    bool is_exact;     /* no wildcard led here */
};

/* Follows the next edge from `level`. The result has no node if that edge leads nowhere. */
static struct level descend(const struct rule_index *index, struct level *level)
{
    const struct index_node *parent = level->node;
    size_t edge = level->tried++;
    struct level below = { .rest = level->rest, .is_exact = level->is_exact && edge == 0 };
    struct slice label = name_take_label(&below.rest);
    struct key key;
    if (edge == 0 && parent->has_plain_children)
        below.node = table_find(&index->nodes, key_start(&key, (uintptr_t)parent, label));
    if (edge > 0) {
        struct shape shape = parent->shapes[edge - 1];
        if ((size_t)shape.head + shape.tail <= label.len)
            below.node = table_find(&index->nodes, shaped_key(&key, parent, label, shape));
    }
    return below;
}

void index_visit_name(const struct rule_index *index, struct slice name, uint16_t port,
                      rule_visitor *visit, void *context)
{
    struct level levels[HOST_MAX / 2 + 1];
    size_t depth = 0;
    if (index->names != NULL)
        levels[depth++] = (struct level){ .node = index->names, .rest = name, .is_exact = true };
    while (depth > 0) {
        if (levels[depth - 1].tried > levels[depth - 1].node->shape_count) {
            depth--;
            continue;
        }
        struct level below = descend(index, &levels[depth - 1]);
        if (below.node == NULL)
            continue;
        /* A key leaves out what stands between a label's wildcards, so check those in full. */
        const struct rule *rule = below.rest.len > 0 ? below.node->rules_below : below.node->rules;
        for (; rule != NULL; rule = rule->next_in_index)
            if (rule_matches_port(rule, port) && (below.is_exact || rule_matches_name(rule, name)))
                visit(rule, context);
        if (below.rest.len > 0) {
            CHECK(depth < COUNT(levels));
            levels[depth++] = below;
        }
    }
}

void index_visit_address(const struct rule_index *index, const struct address *address,
                         uint16_t port, rule_visitor *visit, void *context)
{
    for (size_t i = 0; i < index->prefix_length_count; i++) {
        unsigned bits = index->prefix_lengths[i];
        /* IPv4 is stored inside IPv6, but "::/0" does not mean to cover it. */
        if (bits < IPV4_PREFIX_BITS && address_is_ipv4(address))
            continue;
        struct key key;
        const struct index_node *node = table_find(&index->nodes, range_key(&key, address, bits));
        const struct rule *rule = node != NULL ? node->rules : NULL;
        for (; rule != NULL; rule = rule->next_in_index)
            if (rule_matches_port(rule, port))
                visit(rule, context);
    }
}
