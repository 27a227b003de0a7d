/* changes.h - tells the user what is new or changed between two surveys, that the host may run. */
#pragma once

#include "sandbox-lite/layout.h"
#include "sandbox-lite/project/snapshot.h"

/* `preface`, unless NULL, is a line to put before the first warning. */
void changes_report(const struct snapshot *before, const struct snapshot *after,
                    const struct layout *layout, const char *preface);
