/* options.h - what the user asked of `postern run`. */
#pragma once

#include "cli/policy_options.h"

struct run_options {
    struct policy_options policy;
    const char *name;
    bool quiet, dry_run;
    char **command; /* borrowed; at least one word, then NULL */
};

MUST_USE bool run_options_parse(char **args, struct run_options *out, struct error *err);
void run_options_free(struct run_options *options);
