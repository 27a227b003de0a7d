#include "sandbox-lite/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "sandbox-lite/blocker.h"
#include "sandbox-lite/channel.h"
#include "sandbox-lite/disown.h"
#include "sandbox-lite/init.h"
#include "sandbox-lite/signals.h"
#include "sandbox-lite/string_file.h"

struct sandbox {
    pid_t init;
    bool has_ended; /* init has said that it is the last process inside, and is exiting */
    int channel, loans;
    int signals;
    int late_file;
};

bool sandbox_check_stdio(struct error *err)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct stat status;
        if (fstat(fd, &status) != 0) {
            if (open("/dev/null", O_RDWR | O_CLOEXEC) != fd)
                return error_system(err, "cannot open /dev/null");
        } else if (S_ISDIR(status.st_mode)) {
            return error_set(err, ERR_CONFIG,
                             "descriptor %d is a folder, which would lead out of the sandbox; "
                             "redirect it to a file or a pipe",
                             fd);
        }
    }
    return true;
}

/* In a virtual machine the scheduler often queues a new child behind its parent, although another
 * core is idle. Init gets its full choice of cores back at once, and the command inherits that. */
static void move_to_another_core(pid_t init)
{
    cpu_set_t allowed;
    int here = sched_getcpu();
    if (here < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    cpu_set_t others = allowed;
    CPU_CLR(here, &others);
    if (sched_setaffinity(init, sizeof others, &others) == 0)
        sched_setaffinity(init, sizeof allowed, &allowed);
}

static bool open_channel(int *ours, int *theirs, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(err, "cannot start the sandbox");
    *ours = ends[0];
    *theirs = ends[1];
    return true;
}

struct sandbox *sandbox_new(const struct plan *plan, UNUSED struct notices *notices,
                            struct error *err)
{
    AUTO(drop_fd) int ours = -1, theirs = -1, our_loans = -1, their_loans = -1;
    if (!open_channel(&ours, &theirs, err) || !open_channel(&our_loans, &their_loans, err))
        return NULL;
    uid_t uid = geteuid();
    gid_t gid = getegid();
    /* The bare system call acts like fork(); the C library's clone() wants a new stack. */
    pid_t init = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD, 0L, 0L, 0L, 0L);
    if (init == 0)
        init_main(plan, uid, gid, theirs, their_loans);
    if (init < 0) {
        blocker_explain(STAGE_USER_NAMESPACE, err);
        return NULL;
    }
    signal(SIGCHLD, SIG_DFL); /* were it ignored, init's pid could be reused while we hold it */
    move_to_another_core(init);
    drop_fd(&theirs);
    disown_send_sources(plan, ours);

    struct sandbox *sandbox = must_alloc(sizeof *sandbox);
    *sandbox = (struct sandbox){ .init = init,
                                 .channel = take_fd(&ours),
                                 .loans = take_fd(&our_loans),
                                 .signals = -1,
                                 .late_file = -1 };
    return sandbox;
}

/* A MESSAGE_FAILED becomes the error. */
static bool hear(struct sandbox *sandbox, struct message *message, struct parcel *parcel,
                 struct error *err)
{
    if (channel_receive(sandbox->channel, message, parcel))
        return message->kind != MESSAGE_FAILED ||
               error_set(err, message->error.kind, "%s", message->error.text);
    *message = (struct message){ MESSAGE_FAILED, STATUS_OWN_FAILURE };
    if (errno == EPIPE)
        return error_set(err, ERR_SYSTEM, "the sandbox's init was killed, and all inside with it");
    return error_system(err, "cannot hear the sandbox's init");
}

bool sandbox_await(struct sandbox *sandbox, struct listeners *out, struct error *err)
{
    struct message ready;
    AUTO(parcel_close) struct parcel parcel = { 0 };
    if (!hear(sandbox, &ready, &parcel, err))
        return false;
    CHECK(ready.kind == MESSAGE_READY && parcel.count == ready.listeners.count + 1);
    *out = ready.listeners;
    for (size_t i = 0; i < out->count; i++)
        out->fds[i] = take_fd(&parcel.fds[i]);
    sandbox->late_file = take_fd(&parcel.fds[out->count]);
    return true;
}

bool sandbox_start(struct sandbox *sandbox, const struct launch *launch, struct error *err)
{
    AUTO(drop_fd) int late_file = take_fd(&sandbox->late_file);
    if (!fd_write_all(late_file, launch->late_data))
        return error_system(err, "cannot write a file into the sandbox");

    sandbox->signals = signals_catch();
    if (sandbox->signals < 0)
        return error_system(err, "cannot catch signals");

    AUTO(parcel_close) struct parcel parcel = { 2, { -1, -1 } };
    if ((parcel.fds[0] = string_file_new(launch->arguments)) >= 0 &&
        (parcel.fds[1] = string_file_new(launch->environment)) >= 0 &&
        channel_send(sandbox->channel, &(struct message){ MESSAGE_START }, &parcel))
        return true;
    /* If init is gone, sandbox_wait() will hear why. */
    return errno == EPIPE || error_system(err, "cannot pass the command to the sandbox");
}

int sandbox_wait(struct sandbox *sandbox, struct error *err)
{
    for (;;) {
        struct pollfd watched[] = { { sandbox->channel, POLLIN }, { sandbox->signals, POLLIN } };
        if (TEMP_FAILURE_RETRY(poll(watched, COUNT(watched), -1)) < 0) {
            error_system(err, "cannot wait for the command");
            return STATUS_OWN_FAILURE;
        }
        if (watched[1].revents != 0)
            signals_relay(sandbox->signals, sandbox->channel);
        if (watched[0].revents == 0)
            continue;

        struct message message;
        if (!hear(sandbox, &message, NULL, err))
            return message.number;
        if (message.kind == MESSAGE_ENDED) {
            sandbox->has_ended = true;
            return message.number;
        }
        signals_suspend(sandbox->channel);
    }
}

int sandbox_borrow(struct sandbox *sandbox, enum loan loan)
{
    return loan_ask(sandbox->loans, loan);
}

void sandbox_kill(struct sandbox *sandbox)
{
    /* The kernel kills the rest with init, which stays ours to reap until sandbox_free(). */
    kill(sandbox->init, SIGKILL);
}

void sandbox_end(struct sandbox *sandbox)
{
    if (sandbox == NULL || sandbox->has_ended)
        return;
    sandbox_kill(sandbox);
    waitid(P_PID, (id_t)sandbox->init, &(siginfo_t){ 0 }, WEXITED | WNOWAIT);
    sandbox->has_ended = true;
}

void sandbox_free(struct sandbox *sandbox)
{
    if (sandbox == NULL)
        return;
    sandbox_end(sandbox);
    waitpid(sandbox->init, NULL, WNOHANG);
    drop_fd(&sandbox->channel);
    drop_fd(&sandbox->loans);
    drop_fd(&sandbox->signals);
    drop_fd(&sandbox->late_file);
    free(sandbox);
}
