/* findings.h - what `postern doctor` has found, as lines for a person or as JSON. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

enum health {
    HEALTH_OK,
    HEALTH_WARNING, /* `postern run` works, with less */
    HEALTH_FAILED,  /* it does not work */
    HEALTH_SKIPPED, /* an earlier failure was in the way */
};

struct finding {
    const char *name; /* borrowed */
    enum health health;
    char *detail;
    char *blocker, *fix, *command; /* each may be NULL */
};

/* Starts zeroed. */
struct findings {
    struct finding *items;
    size_t count;
};

PRINTF(4, 5)
void findings_add(struct findings *list, const char *name, enum health health, const char *detail,
                  ...);

/* Completes the latest finding. Any of the three may be empty. */
void findings_advise(struct findings *list, const char *blocker, const char *fix,
                     const char *command);

bool findings_allow_running(const struct findings *list);
void findings_print(const struct findings *list);
void findings_print_json(const struct findings *list);
void findings_free(struct findings *list);
