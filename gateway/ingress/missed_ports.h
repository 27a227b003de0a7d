/* missed_ports.h - notices a program in the sandbox calling localhost for a server that is on the
 * host, so that the user can be told about --host-port. The sandbox learns nothing from it. */
#pragma once

#include "gateway/worker.h"

/* Takes one packet from a DOOR_REFUSALS socket. Returns false when none was waiting. */
bool missed_ports_take_packet(struct worker *worker, int fd);
