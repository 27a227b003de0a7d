/* memory.h - allocation for set-up code, which has no use for going on without it.
 * A connection's path uses malloc() instead, and gives up on that connection alone. */
#pragma once

#include <stdlib.h>

#include "base/slice.h"

/* Ends the program with a message when `pointer` is NULL. */
__attribute__((returns_nonnull)) void *must_have(void *pointer);

/* The same for a call that fails only without memory, and says so with a truth value. */
static inline void must_succeed(bool succeeded)
{
    if (!succeeded)
        must_have(NULL);
}

/* Zeroed. */
void *must_alloc(size_t size);
char *must_copy(const char *text);
char *must_copy_slice(struct slice text);
PRINTF(1, 2) char *must_format(const char *format, ...);

/* Makes room for one more after `count` items. The array must have grown only through here. */
void *must_grow(void *items, size_t count, size_t item_size);

/* Adds a zeroed item to an array, and gives its address. */
#define APPEND(items, count) \
    ((items) = must_grow((items), (count), sizeof(__typeof__((items)[0]))), &(items)[(count)++])

/* For AUTO, on a pointer of any type. */
static inline void drop_memory(void *pointer)
{
    void *memory;
    memcpy(&memory, pointer, sizeof memory);
    free(memory);
}
