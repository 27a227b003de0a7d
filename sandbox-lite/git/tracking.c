#include "sandbox-lite/git/tracking.h"

#include "base/memory.h"
#include "base/table.h"
#include "sandbox-lite/git/keys.h"

enum side { BEFORE, AFTER, HOST, SIDES };

static const char *const tracking_patterns[] = { "branch.*.remote", "branch.*.merge", NULL };
static const char *const remote_pattern[] = { "branch.*.remote", NULL };

/* Settings that are compared as one: those of a key, or a branch's tracking. */
struct group {
    char *name;
    struct buffer lines[SIDES];
    /* The rest is for a branch. */
    bool is_doubtful, is_carried, has_other_settings;
    const struct config_entry *place; /* where its lines go in the host's text; NULL for the end */
};

struct groups {
    struct table by_name;
    struct group **items; /* in the order of their first mention */
    size_t count;
};

static void groups_free(struct groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        for (int side = 0; side < SIDES; side++)
            buffer_free(&groups->items[i]->lines[side]);
        free(groups->items[i]->name);
        free(groups->items[i]);
    }
    free(groups->items);
    table_free(&groups->by_name, NULL);
}

static struct group *group_named(struct groups *groups, struct slice name)
{
    struct group *group = table_find(&groups->by_name, name);
    if (group == NULL) {
        group = *APPEND(groups->items, groups->count) = must_alloc(sizeof *group);
        group->name = must_copy_slice(name);
        must_succeed(table_put(&groups->by_name, slice_of(group->name), group));
    }
    return group;
}

static bool differ(const struct group *group, enum side a, enum side b)
{
    must_succeed(!group->lines[a].failed && !group->lines[b].failed);
    return !slice_equal(buffer_bytes(&group->lines[a]), buffer_bytes(&group->lines[b]));
}

static void group_by_key(struct groups *groups, const struct config *config, enum side side)
{
    for (size_t i = 0; i < config->count; i++) {
        const struct config_entry *entry = &config->entries[i];
        if (!config_is_header(entry))
            config_add_setting(&group_named(groups, slice_of(entry->key))->lines[side], entry->key,
                               entry->value);
    }
}

void tracking_compare(const struct config *before, const struct config *after,
                      struct strings *tracking_keys, struct strings *other_keys)
{
    AUTO(groups_free) struct groups keys = { 0 };
    group_by_key(&keys, after, AFTER);
    group_by_key(&keys, before, BEFORE);
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i]->name;
        if (differ(keys.items[i], BEFORE, AFTER))
            strings_add(config_key_is(key, tracking_patterns) ? tracking_keys : other_keys, key);
    }
}

static bool is_sound(const struct config_entry *entry, const struct config *host)
{
    struct slice value = slice_of(entry->value);
    if (entry->value == NULL || !keys_is_plain_name(config_subsection(entry->key)))
        return false;
    if (config_key_is(entry->key, remote_pattern))
        return keys_is_remote(host, entry->value);
    return slice_starts_with(value, SLICE("refs/")) && keys_is_plain_name(value);
}

static bool is_of_branch(const struct config_entry *entry)
{
    return slice_starts_with(slice_of(entry->key), SLICE("branch.")) &&
           config_subsection(entry->key).len > 0;
}

static void group_by_branch(struct groups *branches, const struct config *const configs[SIDES],
                            enum side side)
{
    for (size_t i = 0; i < configs[side]->count; i++) {
        const struct config_entry *entry = &configs[side]->entries[i];
        if (!is_of_branch(entry))
            continue;
        struct group *branch = group_named(branches, config_subsection(entry->key));
        bool is_tracking = config_key_is(entry->key, tracking_patterns);
        if (side == HOST && buffer_length(&branch->lines[HOST]) == 0)
            branch->place = entry;
        if (side == HOST && !is_tracking && !config_is_header(entry))
            branch->has_other_settings = true;
        if (side == AFTER && is_tracking && !is_sound(entry, configs[HOST]))
            branch->is_doubtful = true;
        if (is_tracking)
            config_add_setting(&branch->lines[side], entry->key, entry->value);
    }
}

static void end_line(struct buffer *out)
{
    if (buffer_length(out) > 0 && !slice_ends_with(buffer_bytes(out), SLICE("\n")))
        buffer_add_byte(out, '\n');
}

static bool is_dropped(const struct config_entry *entry, const struct group *branch)
{
    if (config_is_header(entry))
        return buffer_length(&branch->lines[AFTER]) == 0 && !branch->has_other_settings;
    return config_key_is(entry->key, tracking_patterns);
}

static void edit_sections(const struct groups *branches, const struct config *host,
                          struct slice text, struct buffer *out)
{
    size_t copied = 0;
    for (size_t i = 0; i < host->count; i++) {
        const struct config_entry *entry = &host->entries[i];
        const struct group *branch = table_find(&branches->by_name, config_subsection(entry->key));
        if (!is_of_branch(entry) || !branch->is_carried)
            continue;
        size_t kept = is_dropped(entry, branch) ? entry->start : entry->end;
        buffer_add(out, slice_skip(slice_head(text, kept), copied));
        copied = entry->end;
        if (entry == branch->place) {
            end_line(out);
            buffer_add(out, buffer_bytes(&branch->lines[AFTER]));
        }
    }
    buffer_add(out, slice_skip(text, copied));
}

static void add_sections(const struct groups *branches, struct buffer *out)
{
    for (size_t i = 0; i < branches->count; i++) {
        const struct group *branch = branches->items[i];
        if (!branch->is_carried || branch->place != NULL)
            continue;
        AUTO(drop_memory) char *key = must_format("branch.%s.", branch->name);
        end_line(out);
        config_add_header(out, key);
        buffer_add(out, buffer_bytes(&branch->lines[AFTER]));
    }
}

/* An odd text, such as one that ends in a backslash, could give added lines another meaning. */
static bool changes_only_tracking(const struct config *host, const struct buffer *text)
{
    AUTO(config_free) struct config merged = { 0 };
    AUTO(strings_free) struct strings tracking_keys = { 0 }, other_keys = { 0 };
    if (text->failed || buffer_length(text) > CONFIG_MAX ||
        !config_parse(buffer_bytes(text), &merged))
        return false;
    tracking_compare(host, &merged, &tracking_keys, &other_keys);
    return other_keys.count == 0;
}

bool tracking_merge(const struct config *before, const struct config *after, struct slice host_text,
                    struct buffer *out, struct strings *refused)
{
    AUTO(config_free) struct config host = { 0 };
    AUTO(groups_free) struct groups branches = { 0 };
    if (!config_parse(host_text, &host))
        return false;
    const struct config *const configs[SIDES] = { before, after, &host };
    for (enum side side = BEFORE; side < SIDES; side++)
        group_by_branch(&branches, configs, side);
    for (size_t i = 0; i < branches.count; i++) {
        struct group *branch = branches.items[i];
        if (!differ(branch, BEFORE, AFTER) || !differ(branch, AFTER, HOST))
            continue;
        branch->is_carried = !branch->is_doubtful && !differ(branch, BEFORE, HOST);
        if (!branch->is_carried)
            strings_take(refused, must_format("branch.%s.*", branch->name));
    }
    edit_sections(&branches, &host, host_text, out);
    add_sections(&branches, out);
    return changes_only_tracking(&host, out);
}
