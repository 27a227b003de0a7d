#include "sandbox-lite/init.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/memory.h"
#include "sandbox-lite/channel.h"
#include "sandbox-lite/command.h"
#include "sandbox-lite/confine.h"
#include "sandbox-lite/loan.h"
#include "sandbox-lite/mounts.h"
#include "sandbox-lite/network.h"
#include "sandbox-lite/status.h"
#include "sandbox-lite/string_file.h"

struct init {
    int channel, loans;
    int child_signals; /* readable when a child has changed state */
    pid_t command;
    int status; /* the command's, or -1 while it runs */
};

/* If the launcher died before the prctl(), the channel's end says so instead. In a session of its
 * own, the sandbox can signal no process of the host's through a shared process group. */
static bool detach(const struct init *init, struct error *err)
{
    const int kept[] = { STDERR_FILENO, MIN(init->channel, init->loans),
                         MAX(init->channel, init->loans), INT_MAX };
    bool is_apart = prctl(PR_SET_PDEATHSIG, (long)SIGKILL) == 0 && setsid() >= 0;
    for (size_t i = 1; is_apart && i < COUNT(kept); i++)
        is_apart = kept[i - 1] + 1 == kept[i] || close_range(kept[i - 1] + 1, kept[i] - 1, 0) == 0;
    return is_apart || error_system(err, "cannot separate the sandbox from the launcher");
}

static bool receive_sources(const struct plan *plan, int channel, int *sources, struct error *err)
{
    for (size_t i = 0; i < plan->step_count; i++) {
        struct message message;
        struct parcel parcel = { 0, { -1 } };
        if ((plan->steps[i].flags & STEP_DISOWNED) && !channel_receive(channel, &message, &parcel))
            return error_system(err, "cannot hear the launcher");
        sources[i] = parcel.fds[0];
    }
    return true;
}

static bool build(const struct plan *plan, int channel, struct error *err)
{
    struct message ready = { MESSAGE_READY };
    AUTO(parcel_close) struct parcel parcel = { 0 };
    AUTO(drop_memory) int *sources = must_alloc((plan->step_count + 1) * sizeof *sources);
    int late_file = -1;
    if (!network_build(&plan->host_ports, &ready.listeners, err) ||
        !receive_sources(plan, channel, sources, err) ||
        !mounts_build(plan, sources, &late_file, err))
        return false;
    for (size_t i = 0; i < ready.listeners.count; i++)
        parcel.fds[parcel.count++] = ready.listeners.fds[i];
    parcel.fds[parcel.count++] = late_file;
    return channel_send(channel, &ready, &parcel) || error_system(err, "cannot reach the launcher");
}

/* Grants loans until the launcher has an order, or a child has changed state. */
static bool await_news(const struct init *init, bool *has_order, struct error *err)
{
    struct pollfd watched[] = { { init->channel, POLLIN },
                                { init->child_signals, POLLIN },
                                { init->loans, POLLIN } };
    while (watched[0].revents == 0 && watched[1].revents == 0) {
        if (TEMP_FAILURE_RETRY(poll(watched, COUNT(watched), -1)) < 0 ||
            (watched[2].revents != 0 && !loan_grant(init->loans)))
            return error_system(err, "cannot hear the launcher");
    }
    *has_order = watched[0].revents != 0;
    return true;
}

static bool start_command(struct init *init, const struct plan *plan, struct error *err)
{
    struct message message;
    AUTO(parcel_close) struct parcel parcel = { 0 };
    struct command_start start = { .plan = plan };
    if (!await_news(init, &(bool){ 0 }, err) || !channel_receive(init->channel, &message, &parcel))
        return error_system(err, "cannot hear the launcher");
    CHECK(message.kind == MESSAGE_START && parcel.count == 2);
    if (!string_file_read(parcel.fds[0], &start.arguments) ||
        !string_file_read(parcel.fds[1], &start.environment))
        return error_system(err, "cannot read the command line");

    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, &start.signal_mask);
    start.on_child_signal = signal(SIGCHLD, SIG_DFL);
    init->child_signals = signalfd(-1, &child_signal, SFD_CLOEXEC);
    if (init->child_signals < 0)
        return error_system(err, "cannot watch the sandbox's processes");

    init->command = command_spawn(&start, init->channel, err);
    strings_free(&start.arguments);
    strings_free(&start.environment);
    return init->command > 0;
}

static void reap(struct init *init)
{
    struct signalfd_siginfo unused;
    if (read(init->child_signals, &unused, sizeof unused) < 0)
        return;
    int how;
    for (pid_t pid; (pid = waitpid(-1, &how, WNOHANG | WUNTRACED | __WALL)) > 0;) {
        if (pid != init->command)
            continue;
        if (!WIFSTOPPED(how))
            init->status = status_from_wait(how);
        else if (WSTOPSIG(how) == SIGTSTP)
            channel_send(init->channel, &(struct message){ MESSAGE_STOPPED }, NULL);
    }
}

static bool obey(const struct init *init, struct error *err)
{
    struct message order;
    if (!channel_receive(init->channel, &order, NULL))
        return error_system(err, "cannot hear the launcher");
    CHECK(order.kind == MESSAGE_SIGNAL || order.kind == MESSAGE_SIGNAL_GROUP);
    kill(order.kind == MESSAGE_SIGNAL_GROUP ? -init->command : init->command, order.number);
    return true;
}

static bool supervise(struct init *init, struct error *err)
{
    /* Whoever reads the command's output must not have to wait for init to close it too. */
    close_range(STDIN_FILENO, STDERR_FILENO, 0);
    while (init->status < 0) {
        bool has_order = false;
        if (!await_news(init, &has_order, err) || (has_order && !obey(init, err)))
            return false;
        if (!has_order)
            reap(init);
    }
    return true;
}

/* Init's exit would do the same, but the launcher would then have to sit through the kernel's
 * slow teardown of the namespaces to know that it is done. */
static void end_all_others(void)
{
    CHECK(getpid() == 1); /* so -1 means this sandbox, and no more */
    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR)
        continue;
}

void init_main(const struct plan *plan, uid_t uid, gid_t gid, int channel, int loans)
{
    struct init init = { .channel = channel, .loans = loans, .child_signals = -1, .status = -1 };
    struct message last = { MESSAGE_FAILED, STATUS_OWN_FAILURE };
    struct error *err = &last.error;
    if (detach(&init, err) && confine_enter(plan, uid, gid, err) && build(plan, channel, err) &&
        confine_lock(plan, err) && start_command(&init, plan, err) && supervise(&init, err))
        last = (struct message){ MESSAGE_ENDED, init.status };
    end_all_others();
    channel_send(channel, &last, NULL);
    _exit(last.number);
}
