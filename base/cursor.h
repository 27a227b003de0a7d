/* cursor.h - reads binary fields from a slice. */
#pragma once

#include "base/slice.h"

/* Running short is sticky, so a parser reads several fields and checks once. */
struct cursor {
    struct slice rest;
    bool starved;
};

static inline struct slice cursor_take(struct cursor *c, size_t n)
{
    if (c->starved || n > c->rest.len) {
        c->starved = true;
        return (struct slice){ 0 };
    }
    struct slice taken = slice_head(c->rest, n);
    c->rest = slice_skip(c->rest, n);
    return taken;
}

/* A big-endian number of 1 to 4 bytes, or 0 when starved. */
static inline uint32_t cursor_uint(struct cursor *c, size_t width)
{
    struct slice bytes = cursor_take(c, width);
    uint32_t value = 0;
    for (size_t i = 0; i < bytes.len; i++)
        value = value << 8 | bytes.ptr[i];
    return value;
}

/* A length of `width` bytes, and that many bytes after it. */
static inline struct slice cursor_counted(struct cursor *c, size_t width)
{
    return cursor_take(c, cursor_uint(c, width));
}
