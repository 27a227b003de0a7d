#include "cli/run/record.h"

#include <inttypes.h>
#include <sys/random.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/hosting.h"

void record_add_command(char *const *command, struct buffer *out)
{
    for (char *const *word = command; *word != NULL; word++) {
        if (word != command)
            buffer_add_text(out, " ");
        text_add_shell_word(out, slice_of(*word));
    }
}

struct audit *record_open(const struct run_options *options, const struct places *places,
                          const struct policy *policy, struct error *err)
{
    uint32_t number;
    CHECK(getrandom(&number, sizeof number, 0) == sizeof number);
    AUTO(drop_memory) char *random_name = must_format("%08" PRIx32, number);
    AUTO(buffer_free) struct buffer command = { 0 };
    record_add_command(options->command, &command);
    const struct audit_run run = {
        .name = options->name != NULL ? options->name : random_name,
        .project = places->project,
        .command = buffer_text(&command),
    };
    return hosting_open_log(places, policy, run, err);
}
