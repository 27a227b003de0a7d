/* threads.h - the sandbox's threads, as the launcher finds them in the host's /proc. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* Starts zeroed. */
struct threads {
    pid_t *ids;
    size_t count;
};

/* All below init, parents first. While they run, the list may be out of date at once.
 * Fails where the kernel does not list a process's children. */
MUST_USE bool threads_list(pid_t init, struct threads *out);
bool threads_has(const struct threads *threads, pid_t id);
void threads_add(struct threads *threads, pid_t id);
void threads_free(struct threads *threads);

/* Reads the thread's file of this name in /proc. Sets errno on failure. */
MUST_USE bool thread_read(pid_t id, const char *name, struct buffer *out);

/* The letter that ps shows; 'X' once it is gone. */
char thread_state(pid_t id);
