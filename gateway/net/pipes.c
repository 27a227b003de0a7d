#include "gateway/net/pipes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "gateway/limits.h"

static struct pipe *pipe_new(void)
{
    int ends[2];
    struct pipe *pipe = malloc(sizeof *pipe);
    if (pipe == NULL || pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) {
        free(pipe);
        return NULL;
    }
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE); /* if refused, a small pipe still works */
    *pipe = (struct pipe){ .read_end = ends[0], .write_end = ends[1] };
    return pipe;
}

static void pipe_free(struct pipe *pipe)
{
    if (pipe == NULL)
        return;
    close(pipe->read_end);
    close(pipe->write_end);
    free(pipe);
}

struct pipe *pipes_borrow(struct pipes *pipes)
{
    if (pipes->lent == PIPES_MAX)
        return NULL;
    struct pipe *pipe = pipes->spare != NULL ? TAKE(pipes->spare) : pipe_new();
    pipes->lent += pipe != NULL;
    return pipe;
}

void pipes_return(struct pipes *pipes, struct pipe *pipe)
{
    if (pipe == NULL)
        return;
    pipes->lent--;
    if (pipes->spare == NULL && pipe->held == 0)
        pipes->spare = pipe;
    else
        pipe_free(pipe);
}

void pipes_free(struct pipes *pipes)
{
    pipe_free(TAKE(pipes->spare));
}
