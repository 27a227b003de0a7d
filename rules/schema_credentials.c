/* schema_credentials.c - the `credentials` section of a policy file.
 * People paste secrets where their names belong, so errors here quote no value. */
#include <strings.h>

#include "base/memory.h"
#include "rules/schema.h"

enum { WORD_MAX = 100 };

/* Letters and digits, and any of `others`. */
static bool is_word(const char *text, struct slice others)
{
    struct slice word = slice_of(text);
    for (size_t i = 0; i < word.len; i++) {
        uint8_t byte = ascii_lower(word.ptr[i]);
        if (!(byte >= 'a' && byte <= 'z') && !(byte >= '0' && byte <= '9') &&
            !slice_has(others, byte))
            return false;
    }
    return word.len > 0 && word.len <= WORD_MAX;
}

static bool expect_variable(struct loader *loader, const struct node *node)
{
    return is_variable_name(slice_of(node->text)) ||
           schema_refuse(loader, node,
                         "env needs the name of a variable, such as API_TOKEN, without a $ and "
                         "not its value");
}

static bool expect_first_source(struct loader *loader, const struct node *node,
                                const struct credential *credential)
{
    return credential->from == NULL ||
           schema_refuse(loader, node, "a credential has one source; keep either env or file");
}

static bool read_from_env(struct loader *loader, const struct node *node, void *target)
{
    struct credential *credential = target;
    if (!expect_first_source(loader, node, credential) || !expect_variable(loader, node))
        return false;
    credential->source = SOURCE_ENV;
    credential->from = must_copy(node->text);
    return true;
}

static bool read_from_file(struct loader *loader, const struct node *node, void *target)
{
    struct credential *credential = target;
    if (!expect_first_source(loader, node, credential))
        return false;
    credential->source = SOURCE_FILE;
    credential->from = schema_read_path(loader, node);
    return credential->from != NULL;
}

static bool read_from(struct loader *loader, const struct node *node, void *target)
{
    static const struct key_spec keys[] = {
        { "env", read_from_env },
        { "file", read_from_file },
        { 0 },
    };
    return schema_expect(loader, node, NODE_MAP, "{env: API_TOKEN} or {file: ~/token}") &&
           schema_read_map(loader, node, keys, target);
}

static bool read_variable(struct loader *loader, const struct node *node, void *target)
{
    return expect_variable(loader, node) &&
           policy_set_variable(loader->policy, target, node->text, schema_place(loader, node),
                               loader->err);
}

static bool read_endpoint(struct loader *loader, const struct node *node, void *target)
{
    return schema_expect(loader, node, NODE_TEXT, "api.example.com/v1/**") &&
           policy_add_endpoint(loader->policy, target, slice_of(node->text),
                               schema_place(loader, node), loader->err);
}

static bool read_header(struct loader *loader, const struct node *node, void *target)
{
    /* These route or frame a message, or end at the next hop (RFC 9110 section 7.6.1). */
    static const char *const reserved[] = {
        "Host",
        "Content-Length",
        "Transfer-Encoding",
        "Trailer",
        "TE",
        "Expect",
        "Connection",
        "Keep-Alive",
        "Upgrade",
        "HTTP2-Settings",
        "Proxy-Connection",
        "Proxy-Authorization",
        "Proxy-Authenticate",
    };
    struct credential *credential = target;
    if (!is_word(node->text, SLICE("!#$%&'*+-.^_`|~")))
        return schema_refuse(loader, node,
                             "header needs the name of a field alone, such as x-api-key");
    for (size_t i = 0; i < COUNT(reserved); i++)
        if (strcasecmp(node->text, reserved[i]) == 0)
            return schema_refuse(loader, node,
                                 "the %s header steers the connection, so it cannot carry a "
                                 "secret; name the one that the API reads, such as x-api-key",
                                 reserved[i]);
    free(credential->header);
    credential->scheme = SCHEME_HEADER;
    credential->header = must_copy(node->text);
    return true;
}

static bool read_scheme(struct loader *loader, const struct node *node, void *target)
{
    static const struct key_spec keys[] = { { "header", read_header }, { 0 } };
    const struct credential *credential = target;
    if (node->type == NODE_TEXT && strcasecmp(node->text, "bearer") == 0)
        return true;
    if (node->type == NODE_MAP && !schema_read_map(loader, node, keys, target))
        return false;
    return credential->scheme != SCHEME_BEARER ||
           schema_refuse(loader, node, "as must be bearer, or {header: NAME}");
}

static bool read_credential(struct loader *loader, const struct node *name)
{
    static const struct key_spec keys[] = {
        { "from", read_from },
        { "env", read_variable },
        { "endpoints", read_endpoint, EACH_ITEM },
        { "as", read_scheme },
        { 0 },
    };
    const struct node *body = node_after(name);
    if (!is_word(name->text, SLICE("-_.")))
        return schema_refuse(
            loader, name, "a credential's name must be up to %d letters, digits and -_.", WORD_MAX);
    size_t rules_before = loader->policy->rule_count;
    struct credential *credential =
        policy_add_credential(loader->policy, name->text, schema_place(loader, name), loader->err);
    loader->key = name->text;
    if (credential == NULL ||
        !schema_expect(loader, body, NODE_MAP, "{from: {env: TOKEN}, endpoints: [example.com]}") ||
        !schema_read_map(loader, body, keys, credential))
        return false;
    if (credential->from == NULL)
        return schema_refuse(loader, name,
                             "the credential %s has no source; add from: {env: VAR} or from: "
                             "{file: PATH}",
                             name->text);
    return loader->policy->rule_count > rules_before ||
           schema_refuse(loader, name,
                         "the credential %s is sent nowhere; add endpoints: [api.example.com]",
                         name->text);
}

bool schema_read_credentials(struct loader *loader, const struct node *node, UNUSED void *target)
{
    if (!schema_expect(loader, node, NODE_MAP,
                       "{NAME: {from: {env: TOKEN}, endpoints: [example.com]}}"))
        return false;
    for (const struct node *name = node + 1; name < node_after(node); name = key_after(name))
        if (!read_credential(loader, name))
            return false;
    return true;
}
