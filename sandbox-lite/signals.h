/* signals.h - the launcher's signals. The sandbox is a session of its own, so each one that is
 * meant for the command arrives here, and is passed on once. */
#pragma once

/* Blocks them for good, and returns a descriptor that is readable when one waits, or -1. */
int signals_catch(void);

/* Passes one that waits to init. */
void signals_relay(int signals, int channel);

/* The command has suspended itself: do the same, so that the shell knows, then wake it again. */
void signals_suspend(int channel);
