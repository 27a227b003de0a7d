/* survey.h - searches folders for the files that kinds.h names. All that it meets is hostile.
 *
 * A folder or file whose stamp is as in an earlier snapshot is not read again, so a project that
 * has not changed costs one lstat() a folder, however many files it has. */
#pragma once

#include "sandbox-lite/layout.h"
#include "sandbox-lite/project/snapshot.h"

/* A remembered fact: this folder is the project's own, even if it comes to look generated. */
#define FACT_SEARCHED "searched"

struct survey {
    const struct layout *layout;
    const struct snapshot *earlier; /* may be empty */
    bool is_second_look;            /* then all that `earlier` searched is searched again */

    struct snapshot found; /* the caller sets its roots, which are free of links */
    size_t fresh_count;    /* about how many reads a cache would have saved */
    char *beyond_limits;   /* the first folder that was too deep, or one too many */
    size_t kept_bytes;
};

void survey_run(struct survey *survey);
void survey_free(struct survey *survey);
