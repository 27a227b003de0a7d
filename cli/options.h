/* options.h - reads a command's options from tables, which also make its --help.
 * getopt_long() would accept abbreviations, and each would then have to work for ever. */
#pragma once

#include "base/strings.h"
#include "cli/command.h"

enum option_kind {
    OPTION_FLAG, /* sets a bool */
    OPTION_TEXT, /* sets a const char *; giving it twice is an error */
    OPTION_LIST, /* adds to a struct strings */
};

/* A table of these ends with a zeroed one. */
struct option_spec {
    const char *name; /* with its dashes */
    enum option_kind kind;
    size_t offset;          /* of its field in the group's target */
    const char *value_name; /* NULL for a flag */
    const char *help;
};

/* A list of these ends with a zeroed one. */
struct option_group {
    const char *title;
    const struct option_spec *specs;
    void *target;
};

/* Pass as `most_operands` when the first operand starts another program's command line. */
enum { OPERANDS_ARE_A_COMMAND = -1 };

/* Takes "--name VALUE" and "--name=VALUE", before and between operands, up to "--".
 * Leaves the operands alone in `args`. For --help, it prints the help and exits. */
MUST_USE bool options_parse(const struct command *command, const struct option_group *groups,
                            int most_operands, char **args, struct error *err);
