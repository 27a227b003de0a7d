/* readers.h - finds out whether anything in the sandbox is waiting for a line. A terminal's input
 * cannot be looked at or put back, so a line is taken from the user's only when that is so. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* `terminal` is a non-blocking descriptor of the inner terminal. True where it cannot tell. */
bool readers_are_waiting(int terminal, pid_t init);
