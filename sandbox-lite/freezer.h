/* freezer.h - holds everything inside still while the launcher is suspended, and so cannot watch.
 *
 * SIGSTOP would not do: a process can set a timer to send itself SIGCONT, its parent sees it stop,
 * and afterwards jobs that were stopped before would run. A tracer's stop has none of those faults.
 */
#pragma once

#include <sys/types.h>

struct freezer;

/* Returns once no thread below init can run, or NULL if that could not be brought about. */
struct freezer *freezer_start(pid_t init);

/* Each goes on as it was. */
void freezer_end(struct freezer *freezer);
