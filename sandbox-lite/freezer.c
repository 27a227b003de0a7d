#include "sandbox-lite/freezer.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "sandbox-lite/threads.h"

/* A thread deep in a system call, such as vfork(), stops only on its way out. */
enum { SETTLING_MS = 200, PATIENCE_MS = 5000 };

struct freezer {
    pid_t init;
    pthread_t tracer; /* a thread of its own, because its exit lets go of all at once */
    sem_t has_tried, may_end;
    bool is_frozen;
    struct threads held, signalled;
};

static bool is_still(pid_t id)
{
    return strchr("tTZX", thread_state(id)) != NULL;
}

static void hold(struct freezer *freezer, pid_t id)
{
    threads_add(&freezer->held, id);
    if (ptrace(PTRACE_SEIZE, id, 0L, 0L) == 0) {
        ptrace(PTRACE_INTERRUPT, id, 0L, 0L);
    } else if (errno == EPERM && !is_still(id) && kill(id, SIGSTOP) == 0) {
        /* It has a tracer already. The signal makes it wait for that one, which is held. */
        threads_add(&freezer->signalled, id);
    }
}

/* A list is known to be whole when it was made after all on it had stopped, and has none new. */
static bool hold_all(struct freezer *freezer)
{
    int64_t start = clock_steady_ms();
    for (bool was_still = false; clock_steady_ms() - start < PATIENCE_MS; usleep(1000)) {
        AUTO(threads_free) struct threads threads = { 0 };
        if (!threads_list(freezer->init, &threads))
            return false;
        size_t known = freezer->held.count;
        for (size_t i = 0; i < threads.count; i++)
            if (!threads_has(&freezer->held, threads.ids[i]))
                hold(freezer, threads.ids[i]);
        if (freezer->held.count == known && (was_still || clock_steady_ms() - start > SETTLING_MS))
            return true;
        was_still = true;
        for (size_t i = 0; was_still && i < threads.count; i++)
            was_still = is_still(threads.ids[i]);
    }
    return false;
}

static void *trace(void *context)
{
    struct freezer *freezer = context;
    freezer->is_frozen = hold_all(freezer);
    sem_post(&freezer->has_tried);
    TEMP_FAILURE_RETRY(sem_wait(&freezer->may_end));
    return NULL;
}

struct freezer *freezer_start(pid_t init)
{
    struct freezer *freezer = must_alloc(sizeof *freezer);
    freezer->init = init;
    sem_init(&freezer->has_tried, 0, 0);
    sem_init(&freezer->may_end, 0, 0);
    if (pthread_create(&freezer->tracer, NULL, trace, freezer) != 0) {
        free(freezer);
        return NULL;
    }
    TEMP_FAILURE_RETRY(sem_wait(&freezer->has_tried));
    if (!freezer->is_frozen)
        freezer_end(TAKE(freezer));
    return freezer;
}

void freezer_end(struct freezer *freezer)
{
    for (size_t i = 0; i < freezer->signalled.count; i++)
        kill(freezer->signalled.ids[i], SIGCONT);
    sem_post(&freezer->may_end);
    pthread_join(freezer->tracer, NULL);
    threads_free(&freezer->held);
    threads_free(&freezer->signalled);
    free(freezer);
}
