#include "gateway/net/farewell.h"

#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "gateway/limits.h"

struct parting {
    struct task task;
    struct stream *stream;
    enum farewell how;
    bool lingering; /* all is sent, and the deadline no longer moves */
};

static bool goes_on(struct parting *parting)
{
    if (parting->task.overdue || parting->task.loop->stopping)
        return false;
    enum io sent = stream_flush(parting->stream);
    bool may_send = stream_discard(parting->stream);
    if (sent == IO_FAILED || (sent == IO_DONE && parting->how == FAREWELL_RESET))
        return false;
    if (!parting->lingering)
        task_set_deadline(&parting->task,
                          sent == IO_WAIT ? parting->task.loop->idle_ms : LINGER_MS);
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

/* One byte that reaches a closed socket makes the kernel drop all that it had yet to send. */
static bool is_safe_to_close(const struct stream *stream)
{
    int unsent;
    return stream->peer_closed || ioctl(stream->fd, SIOCOUTQNSD, &unsent) != 0 || unsent == 0;
}

void farewell(struct stream *stream, enum farewell how)
{
    if (stream == NULL)
        return;
    /* A peer that has had the true end must also get all that the kernel still holds for it. */
    if (how == FAREWELL_RESET && stream->output == OUTPUT_ENDED)
        how = FAREWELL_LINGER;
    if (how != FAREWELL_RESET)
        stream_end(stream, how != FAREWELL_CUT);
    enum io sent = stream_flush(stream);
    if (sent == IO_FAILED ||
        (sent == IO_DONE && how == FAREWELL_QUICK && is_safe_to_close(stream))) {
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
