/* macros.h - the few language extensions that every folder uses. */
#pragma once

#include <stddef.h>

#define MUST_USE __attribute__((warn_unused_result))
#define UNUSED __attribute__((unused))
#define PRINTF(text, first) __attribute__((format(printf, text, first)))

/* Releases a local when its scope ends. An AUTO variable is always initialised. */
#define AUTO(drop) __attribute__((cleanup(drop)))

/* Hands a pointer over, and leaves NULL behind. */
#define TAKE(pointer)                           \
    ({                                          \
        __typeof__(pointer) taken_ = (pointer); \
        (pointer) = NULL;                       \
        taken_;                                 \
    })

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* The struct that `pointer` is a member of. */
#define OWNER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* An invariant that no input can break. It stays on in release builds. */
#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))

_Noreturn void check_failed(const char *condition, const char *file, int line);
