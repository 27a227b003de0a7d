/* descriptors.h - which of the descriptors that the shell gave Postern reach the command, and in
 * what form. All of this happens in init. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/strings.h"

struct descriptor {
    int fd;
    /* For a file that was opened again, read-only for good: both, and where the copy started. */
    int original, copy;
    off_t start;
};

/* Starts zeroed. */
struct descriptors {
    struct descriptor *items;
    size_t count;
};

/* First: closes all but 0 to 2, init's two channels, and inherited pipes and regular files. */
MUST_USE bool descriptors_sift(struct descriptors *kept, int channel, int loans, struct error *err);

/* In the new mount namespace, while the host's files are in sight. A file that is open for reading
 * could be opened for writing through /proc/self/fd, or have its mode changed. So each is swapped
 * for the same file on a read-only mount, if it can be found by its name. */
void descriptors_seal(struct descriptors *kept);

/* Closes those above 2 that the command is not told about: they are leaks. */
void descriptors_close_unnamed(struct descriptors *kept, const struct strings *arguments,
                               const struct strings *environment);

/* Once the command has them: whoever waits for a pipe's end must not have to wait for init too. */
void descriptors_let_go(const struct descriptors *kept);

/* Last: whoever reads a swapped file next goes on where the command left off. */
void descriptors_finish(struct descriptors *kept);
