/* index.h - finds the rules for a host, in a time that does not depend on how many others there
 * are. Looking up allocates nothing. */
#pragma once

#include "base/table.h"
#include "rules/rule.h"

/* Starts zeroed. It borrows its rules. */
struct rule_index {
    struct table nodes;
    struct index_node *names; /* the root of the tree of labels */
    uint8_t *prefix_lengths;  /* those that some address rule has */
    size_t prefix_length_count;
};

void index_add(struct rule_index *index, struct rule *rule);
void index_free(struct rule_index *index);

typedef void rule_visitor(const struct rule *rule, void *context);

/* Both visit each rule whose host and port match, in no particular order. */
void index_visit_name(const struct rule_index *index, struct slice name, uint16_t port,
                      rule_visitor *visit, void *context);
void index_visit_address(const struct rule_index *index, const struct address *address,
                         uint16_t port, rule_visitor *visit, void *context);
