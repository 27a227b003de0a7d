/* files.h - plans the files of a run: the usual layout, and what Postern itself adds and covers. */
#pragma once

#include "cli/places.h"
#include "rules/policy.h"
#include "sandbox-lite/plan.h"

struct run_files {
    struct plan plan;
    struct strings bundles; /* where the trust bundle appears; never empty, the usual path first */
};

/* The plan's late files are the trust bundle. */
MUST_USE bool run_files_plan(const struct places *places, const struct policy *policy,
                             struct run_files *out, struct error *err);
void run_files_free(struct run_files *files);
