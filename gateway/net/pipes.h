/* pipes.h - pipes for splice(), lent only while bytes are in flight. They count against a limit
 * that all of the user's programs share (pipe(7)), so a worker has few. */
#pragma once

#include <stddef.h>

#include "base/macros.h"

enum { PIPE_SIZE = 1024 * 1024 };

struct pipe {
    int read_end, write_end;
    size_t held; /* bytes inside */
};

/* Starts zeroed. */
struct pipes {
    struct pipe *spare;
    unsigned lent;
};

/* An empty pipe, or NULL: then copy instead. */
struct pipe *pipes_borrow(struct pipes *pipes);

/* Accepts NULL. A pipe that still holds bytes is never lent again. */
void pipes_return(struct pipes *pipes, struct pipe *pipe);
void pipes_free(struct pipes *pipes);
