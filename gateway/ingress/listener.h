/* listener.h - one worker's watch on one door. */
#pragma once

#include "gateway/worker.h"

struct listener;

/* Borrows the descriptor, which all workers share. NULL on failure. */
struct listener *listener_new(struct worker *worker, enum door door, int fd);

/* First takes in the connections that are already waiting. */
void listener_free(struct listener *listener);
