/* signals.h - the launcher's own signals. The sandbox is a session of its own, so each one that is
 * meant for the command arrives here; and the shell can see only this process stop or die. */
#pragma once

#include <stdbool.h>

/* Blocks them for good, and returns a descriptor that is readable when one waits, or -1. */
int signals_catch(void);

/* Stops this process with the signal `number`, or its whole job, until it is continued. Returns
 * false if the kernel did not stop it, as in a job whose shell has gone. */
bool signals_stop(int number, bool whole_job);

/* Likewise dies of it, without a core dump. Returns if the signal is ignored. */
void signals_die(int number, bool whole_job);
