/* asking.h - loads a policy from text, and words a question, for the tests of decisions. */
#pragma once

#include "rules/decision.h"
#include "rules/policy_file.h"
#include "tests/unit/unit.h"

static inline struct policy *policy_of(const char *yaml)
{
    struct error err = { 0 };
    struct policy *policy = policy_new();
    if (!policy_add_yaml(policy, slice_of(yaml), "p.yaml", "/", "/", &err))
        fail_msg("%s", err.text);
    return policy;
}

/* Takes "HOST[:PORT]" or "METHOD HOST[:PORT]/PATH". The port is 443 unless given, and every port
 * but 80 has TLS. */
static inline struct question question_of(const char *text, struct destination *destination)
{
    struct slice rest = slice_of(text);
    struct slice method = slice_has(rest, ' ') ? slice_split(&rest, ' ') : SLICE("");
    struct slice authority = slice_head(rest, slice_find(rest, '/'));
    assert_true(destination_parse(authority, PORT_HTTPS, destination));
    return (struct question){ .destination = destination,
                              .method = method,
                              .path = slice_skip(rest, authority.len),
                              .is_tls = destination->port != PORT_HTTP };
}

static inline struct decision ask(const struct policy *policy, const char *text)
{
    struct destination destination;
    struct question question = question_of(text, &destination);
    return policy_decide(policy, &question);
}
