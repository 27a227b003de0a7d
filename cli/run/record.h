/* record.h - what the audit log stores once about a run. */
#pragma once

#include "cli/places.h"
#include "gateway/audit/writer.h"
#include "rules/policy.h"

/* Adds the command as a shell would take it. */
void record_add_command(char *const *command, struct buffer *out);

/* The writer for this run's records, or NULL. */
struct audit *record_open(char *const *words, const struct places *places,
                          const struct policy *policy, struct error *err);
