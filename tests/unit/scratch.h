/* scratch.h - a test that runs in an empty folder of its own, which is removed afterwards. */
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "tests/unit/unit.h"

static inline int scratch_enter(void **state)
{
    char *folder = *state = must_copy("/tmp/postern-unit-XXXXXX");
    return mkdtemp(folder) != NULL ? chdir(folder) : -1;
}

static inline int scratch_remove_one(const char *path, UNUSED const struct stat *status,
                                     UNUSED int kind, UNUSED struct FTW *walk)
{
    return remove(path);
}

static inline int scratch_leave(void **state)
{
    AUTO(drop_memory) char *folder = *state;
    return chdir("/") == 0 ? nftw(folder, scratch_remove_one, 8, FTW_DEPTH | FTW_PHYS) : -1;
}

#define scratch_test(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_leave)

static inline void scratch_write(const char *path, struct slice bytes)
{
    assert_true(file_replace(path, bytes, 0600, &(struct error){ 0 }));
}

static inline void assert_mentions(const char *text, const char *wanted)
{
    if (strstr(text, wanted) == NULL)
        fail_msg("\"%s\" is not in \"%s\"", wanted, text);
}
