#include "cli/run/environment.h"

#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/text.h"
#include "ca/trust.h"
#include "sandbox-lite/addresses.h"

static struct slice name_of(const char *entry)
{
    struct slice rest = slice_of(entry);
    return slice_split(&rest, '=');
}

/* The host's proxy is out of reach inside, and its URL may hold a password. */
static bool is_proxy_setting(struct slice name)
{
    static const struct slice names[] = {
        BYTES("http_proxy"),       BYTES("https_proxy"),
        BYTES("all_proxy"),        BYTES("ftp_proxy"),
        BYTES("no_proxy"),         BYTES("grpc_proxy"),
        BYTES("npm_config_proxy"), BYTES("npm_config_https_proxy"),
        BYTES("pip_proxy"),        BYTES("cargo_http_proxy"),
    };
    for (size_t i = 0; i < COUNT(names); i++)
        if (slice_equal_folded(name, names[i]))
            return true;
    return false;
}

static bool is_credential_source(const struct policy *policy, struct slice name)
{
    for (size_t i = 0; i < policy_credential_count(policy); i++) {
        const struct credential *credential = policy_credential(policy, i);
        if (credential->source == SOURCE_ENV && slice_equal(name, slice_of(credential->from)))
            return true;
    }
    return false;
}

/* Without TMPDIR, programs use the sandbox's /tmp rather than fail on a folder that is absent. */
static bool is_absent_tmpdir(const char *entry, const char *project)
{
    static const char prefix[] = "TMPDIR=";
    return slice_starts_with(slice_of(entry), slice_of(prefix)) &&
           !path_is_within(entry + strlen(prefix), project);
}

static bool is_set(const struct environment *environment, struct slice name)
{
    for (size_t i = 0; i < environment->set.count; i++)
        if (slice_equal(name_of(environment->set.items[i]), name))
            return true;
    return false;
}

static void set(struct environment *environment, const char *name, const char *value)
{
    if (is_set(environment, slice_of(name)))
        return;
    AUTO(drop_memory) char *entry = must_format("%s=%s", name, value);
    strings_add(&environment->set, entry);
    strings_add(&environment->entries, entry);
}

void environment_build(struct environment *out, const struct environment_source *source,
                       const struct policy *policy, const struct secrets *secrets,
                       const struct plan *plan)
{
    const char *bundle = source->bundle, *project = plan->cwd;
    for (size_t i = 0; i < plan->variables.count; i++) {
        const char *entry = plan->variables.items[i];
        AUTO(drop_memory) char *name = must_copy_slice(name_of(entry));
        set(out, name, entry + strlen(name) + 1);
    }
    for (size_t i = 0; i < policy_credential_count(policy); i++) {
        const struct credential *credential = policy_credential(policy, i);
        if (credential->variable == NULL)
            continue;
        AUTO(drop_memory) char *placeholder = credential_placeholder(credential);
        set(out, credential->variable, placeholder);
    }
    for (const char *const *name = trust_variables; *name != NULL; name++)
        set(out, *name, bundle);

    for (char *const *entry = source->inherited; *entry != NULL; entry++) {
        struct slice name = name_of(*entry);
        if (is_set(out, name) || secrets_find_in(secrets, name) != NULL)
            continue;
        if (is_credential_source(policy, name) || secrets_find_in(secrets, slice_of(*entry)) ||
            is_proxy_setting(name) || is_absent_tmpdir(*entry, project))
            strings_take(&out->withheld, must_copy_slice(name));
        else
            strings_add(&out->entries, *entry);
    }
}

void environment_add_proxy(struct environment *environment)
{
    static const char *const proxies[] = { "HTTP_PROXY",  "http_proxy", "HTTPS_PROXY",
                                           "https_proxy", "ALL_PROXY",  "all_proxy" };
    static const char local[] = "localhost,127.0.0.1,::1";
    AUTO(drop_memory) char *url = must_format("http://%s:%d", LOOPBACK_IPV4, PORT_GATEWAY);
    for (size_t i = 0; i < COUNT(proxies); i++)
        set(environment, proxies[i], url);
    set(environment, "NO_PROXY", local);
    set(environment, "no_proxy", local);
}

static void describe_each(const char *verb, const struct strings *list, struct buffer *out)
{
    for (size_t i = 0; i < list->count; i++) {
        buffer_format(out, "%-12s ", verb);
        text_add_printable(out, slice_of(list->items[i]));
        buffer_add_text(out, "\n");
    }
}

void environment_describe(const struct environment *environment, struct buffer *out)
{
    describe_each("withhold", &environment->withheld, out);
    describe_each("set", &environment->set, out);
}

void environment_free(struct environment *environment)
{
    strings_free(&environment->entries);
    strings_free(&environment->withheld);
    strings_free(&environment->set);
}
