#include "cli/run/record.h"

#include <inttypes.h>
#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <openssl/sha.h>

#include "base/memory.h"
#include "base/text.h"

void record_add_command(char *const *command, struct buffer *out)
{
    for (char *const *word = command; *word != NULL; word++) {
        if (word != command)
            buffer_add_text(out, " ");
        text_add_shell_word(out, slice_of(*word));
    }
}

static bool add_policy_hash(const struct policy *policy, struct buffer *out)
{
    AUTO(buffer_free) struct buffer json = { 0 };
    uint8_t digest[SHA256_DIGEST_LENGTH];
    policy_add_json(policy, &json);
    if (json.failed || SHA256(buffer_bytes(&json).ptr, buffer_length(&json), digest) == NULL)
        return false;
    for (size_t i = 0; i < sizeof digest; i++)
        buffer_format(out, "%02x", digest[i]);
    return !out->failed;
}

static char *user_name(void)
{
    const struct passwd *user = getpwuid(geteuid());
    return user != NULL ? must_copy(user->pw_name) : must_format("%u", geteuid());
}

struct audit *record_open(const struct run_options *options, const struct places *places,
                          const struct policy *policy, struct error *err)
{
    AUTO(buffer_free) struct buffer command = { 0 };
    AUTO(buffer_free) struct buffer policy_hash = { 0 };
    record_add_command(options->command, &command);
    if (command.failed || !add_policy_hash(policy, &policy_hash)) {
        error_set(err, ERR_SYSTEM, "cannot describe the run for the log: out of memory");
        return NULL;
    }
    struct utsname system;
    uname(&system);
    uint32_t chance = 0;
    CHECK(getentropy(&chance, sizeof chance) == 0);
    AUTO(drop_memory) char *random_name = must_format("%08" PRIx32, chance);
    AUTO(drop_memory) char *user = user_name();
    AUTO(drop_memory) char *path = places_audit_log(places);
    const struct audit_run run = {
        .name = options->name != NULL ? options->name : random_name,
        .user = user,
        .machine = system.nodename,
        .project = places->project,
        .command = buffer_text(&command),
        .policy_hash = buffer_text(&policy_hash),
    };
    return audit_new(path, &run);
}
