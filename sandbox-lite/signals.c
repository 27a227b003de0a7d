#include "sandbox-lite/signals.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/macros.h"

int signals_catch(void)
{
    static const int relayed[] = { SIGTERM, SIGHUP,  SIGINT,  SIGQUIT, SIGUSR1, SIGUSR2,
                                   SIGALRM, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH };
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(relayed); i++)
        sigaddset(&set, relayed[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

static sigset_t set_of(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static void suffer(int number, bool whole_job)
{
    sigset_t set = set_of(number);
    kill(whole_job ? 0 : getpid(), number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

bool signals_stop(int number, bool whole_job)
{
    sigset_t continued = set_of(SIGCONT);
    suffer(number, whole_job);
    return sigtimedwait(&continued, NULL, &(struct timespec){ 0 }) == SIGCONT;
}

void signals_die(int number, bool whole_job)
{
    prctl(PR_SET_DUMPABLE, 0L); /* this process has held secrets */
    suffer(number, whole_job);
}
