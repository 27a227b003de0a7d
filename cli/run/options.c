#include "cli/run/options.h"

enum { NAME_MAX_BYTES = 64 };

static const struct option_spec sandbox_option_specs[] = {
    { "--name", OPTION_TEXT, offsetof(struct run_options, name), "NAME",
      "the run's name in the log (default: a random one)" },
    { "--dry-run", OPTION_FLAG, offsetof(struct run_options, dry_run), NULL,
      "print what the command would be given, and run nothing" },
    { "--quiet", OPTION_FLAG, offsetof(struct run_options, quiet), NULL,
      "leave out the summary of denials" },
    { 0 },
};

bool run_options_parse(char **args, struct run_options *out, struct error *err)
{
    const struct option_group groups[] = {
        { "Policy options", policy_option_specs, &out->policy },
        { "Sandbox options", sandbox_option_specs, out },
        { 0 },
    };
    if (!options_parse(&command_run, groups, OPERANDS_ARE_A_COMMAND, args, err))
        return false;
    if (args[0] == NULL)
        return error_set(err, ERR_CONFIG, "name a command: postern run [options] -- COMMAND...");
    if (out->name != NULL && (out->name[0] == '\0' || strlen(out->name) > NAME_MAX_BYTES))
        return error_set(err, ERR_CONFIG, "--name takes 1 to %d bytes", NAME_MAX_BYTES);
    out->command = args;
    return true;
}

void run_options_free(struct run_options *options)
{
    policy_options_free(&options->policy);
}
