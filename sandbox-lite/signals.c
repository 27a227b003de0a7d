#include "sandbox-lite/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "sandbox-lite/channel.h"

int signals_catch(void)
{
    static const int relayed[] = { SIGTERM, SIGHUP,  SIGINT,  SIGQUIT,
                                   SIGUSR1, SIGUSR2, SIGTSTP, SIGWINCH };
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(relayed); i++)
        sigaddset(&set, relayed[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

void signals_relay(int signals, int channel)
{
    struct signalfd_siginfo caught;
    if (read(signals, &caught, sizeof caught) != sizeof caught)
        return;
    /* What the terminal raises, such as Ctrl-C, is for the whole job. */
    struct message order = { caught.ssi_code == SI_KERNEL ? MESSAGE_SIGNAL_GROUP : MESSAGE_SIGNAL,
                             (int)caught.ssi_signo };
    channel_send(channel, &order, NULL);
}

void signals_suspend(int channel)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    channel_send(channel, &(struct message){ MESSAGE_SIGNAL_GROUP, SIGCONT }, NULL);
}
