/* allow.c - `postern allow` and `postern deny`: add to the user's own rules for this project. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/policy_options.h"
#include "rules/document.h"
#include "rules/policy_edit.h"
#include "rules/policy_file.h"

struct own_rules {
    const struct places *places;
    char *folder, *path;
    int lock;
    struct buffer bytes;
};

static void own_rules_close(struct own_rules *file)
{
    free(file->folder);
    free(file->path);
    drop_fd(&file->lock);
    buffer_free(&file->bytes);
}

/* Locks the folder, because saving replaces the file. */
static bool own_rules_open(struct own_rules *file, struct error *err)
{
    file->path = policy_project_file(file->places);
    file->folder = must_copy(file->path);
    *strrchr(file->folder, '/') = '\0';
    if (!folder_make(file->folder, err))
        return false;
    file->lock = open(file->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (file->lock < 0 || TEMP_FAILURE_RETRY(flock(file->lock, LOCK_EX)) != 0)
        return error_system(err, "cannot lock %s", file->folder);
    if (access(file->path, F_OK) == 0 || errno != ENOENT)
        return policy_file_read(file->path, &file->bytes, err);
    buffer_add_text(&file->bytes, "# Your own rules for the project ");
    text_add_printable(&file->bytes, slice_of(file->places->project));
    buffer_format(&file->bytes, "\nversion: %d\n", POLICY_VERSION);
    return true;
}

/* Returns NULL if the bytes are no policy. */
static struct policy *load(const struct own_rules *file, struct slice bytes, struct error *err)
{
    AUTO(drop_policy) struct policy *policy = policy_new();
    bool loaded = policy_add_yaml(policy, bytes, file->path, file->folder, file->places->home, err);
    return loaded ? TAKE(policy) : NULL;
}

static bool has_rule(const struct policy *policy, const struct rule *wanted)
{
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct rule *rule = policy->rules[i];
        if (rule->kind == wanted->kind && strcmp(rule->text, wanted->text) == 0 &&
            (rule->may_be_private || !wanted->may_be_private))
            return true;
    }
    return false;
}

static bool save_with(const struct own_rules *file, const struct policy *before,
                      const struct rule *rule, struct error *err)
{
    AUTO(buffer_free) struct buffer edited = { 0 };
    if (!policy_edit_add(buffer_bytes(&file->bytes), file->path, rule, &edited, err))
        return false;
    struct error unshown = { 0 };
    AUTO(drop_policy) struct policy *after = load(file, buffer_bytes(&edited), &unshown);
    if (after == NULL || after->rule_count != before->rule_count + 1 || !has_rule(after, rule) ||
        buffer_length(&edited) > DOCUMENT_SIZE_MAX)
        return error_set(err, ERR_SYSTEM,
                         "cannot add to %s without disturbing it, so it is unchanged; add the rule "
                         "with an editor",
                         file->path);
    /* A link into someone's dotfiles stays a link. */
    AUTO(drop_memory) char *target = realpath(file->path, NULL);
    return file_replace(target != NULL ? target : file->path, buffer_bytes(&edited), 0600, err);
}

static bool add_rule(const struct rule *rule, struct error *err)
{
    AUTO(places_free) struct places places = { 0 };
    AUTO(own_rules_close) struct own_rules file = { .places = &places, .lock = -1 };
    if (!places_find(&places, err) || !own_rules_open(&file, err))
        return false;
    AUTO(drop_policy) struct policy *before = load(&file, buffer_bytes(&file.bytes), err);
    if (before == NULL)
        return false;
    bool is_new = !has_rule(before, rule);
    if (is_new && !save_with(&file, before, rule, err))
        return false;

    AUTO(buffer_free) struct buffer path = { 0 };
    text_add_printable(&path, slice_of(file.path));
    printf("%s %s%s for this project, in %s\n"
           "It counts from the next start of `postern run` or `serve`, and not under --policy.\n",
           rule->kind == RULE_DENY ? (is_new ? "Denied" : "Already denied")
                                   : (is_new ? "Allowed" : "Already allowed"),
           rule->text, rule->may_be_private ? " (private addresses too)" : "", buffer_text(&path));
    return true;
}

/* `postern allow GET example.com` is one rule, with or without quotes. */
static int add_operands(enum rule_kind kind, bool may_be_private, char **operands)
{
    struct error err = { 0 };
    if (operands[0] == NULL) {
        error_set(&err, ERR_CONFIG, "a rule is missing; give one, such as example.com");
        return command_fail(&err);
    }
    AUTO(drop_memory)
    char *text = must_format("%s %s", operands[0], operands[1] != NULL ? operands[1] : "");
    AUTO(drop_rule) struct rule *rule = rule_parse(slice_of(text), &err);
    if (rule == NULL)
        return command_fail(&err);
    rule->kind = kind;
    rule->may_be_private = may_be_private;
    return add_rule(rule, &err) ? 0 : command_fail(&err);
}

static int allow_main(char **args)
{
    static const struct option_spec specs[] = {
        { "--private", OPTION_FLAG, 0, NULL, "the name may have a private or loopback address" },
        { 0 },
    };
    bool may_be_private = false;
    const struct option_group groups[] = { { "Options", specs, &may_be_private }, { 0 } };
    struct error err = { 0 };
    if (!options_parse(&command_allow, groups, 2, args, &err))
        return command_fail(&err);
    return add_operands(RULE_ALLOW, may_be_private, args);
}

static int deny_main(char **args)
{
    const struct option_group groups[] = { { 0 } };
    struct error err = { 0 };
    if (!options_parse(&command_deny, groups, 2, args, &err))
        return command_fail(&err);
    return add_operands(RULE_DENY, false, args);
}

static const char details[] =
    "RULE is [METHOD,METHOD ]HOST[:PORT][/PATH], such as example.com, '*.example.com' or\n"
    "'GET example.com/docs/**'. It is kept in your configuration folder, outside the project.\n"
    "It counts from the next start, and not under --policy.";

const struct command command_allow = {
    .name = "allow",
    .operands = "RULE",
    .summary = "Allow something, for this project",
    .details = details,
    .main = allow_main,
};

const struct command command_deny = {
    .name = "deny",
    .operands = "RULE",
    .summary = "Deny something, for this project",
    .details = details,
    .main = deny_main,
};
