#include "gateway/net/farewell.h"

#include <stdlib.h>

#include "gateway/limits.h"

struct parting {
    struct task task;
    struct stream *stream;
    enum farewell how;
    bool lingering; /* all is sent, and the deadline no longer moves */
};

/* Returns whether the peer may send more. */
static bool discard_input(struct stream *stream)
{
    enum io io = stream_fill(stream);
    stream_consume(stream, stream_input(stream).len);
    if (io == IO_DONE)
        task_wake(stream->task);
    return io == IO_DONE || io == IO_WAIT;
}

static bool goes_on(struct parting *parting)
{
    if (parting->task.overdue || parting->task.loop->stopping)
        return false;
    enum io sent = stream_flush(parting->stream);
    bool may_send = discard_input(parting->stream);
    if (sent == IO_FAILED || (sent == IO_DONE && parting->how == FAREWELL_RESET))
        return false;
    if (!parting->lingering)
        task_set_deadline(&parting->task, sent == IO_WAIT ? IDLE_MS : LINGER_MS);
    parting->lingering = sent == IO_DONE;
    return sent == IO_WAIT || may_send;
}

static void parting_run(struct task *task)
{
    struct parting *parting = OWNER(task, struct parting, task);
    if (goes_on(parting))
        return;
    if (parting->how == FAREWELL_RESET || parting->stream->output == OUTPUT_ENDING)
        stream_reset(parting->stream);
    else
        stream_free(parting->stream);
    task_finish(task);
    free(parting);
}

void farewell(struct stream *stream, enum farewell how)
{
    if (stream == NULL)
        return;
    /* A peer that has had the true end must also get all that the kernel still holds for it. */
    if (how == FAREWELL_RESET && stream->output == OUTPUT_ENDED)
        how = FAREWELL_QUICK;
    if (how != FAREWELL_RESET)
        stream_end(stream, how != FAREWELL_CUT);
    enum io sent = stream_flush(stream);
    if (sent == IO_FAILED || (sent == IO_DONE && how == FAREWELL_QUICK)) {
        stream_free(stream);
        return;
    }
    struct parting *parting = malloc(sizeof *parting);
    if (parting == NULL) {
        stream_reset(stream);
        return;
    }
    *parting = (struct parting){ .stream = stream, .how = how };
    task_start(&parting->task, stream->task->loop, parting_run);
    stream->task = &parting->task;
}
