/* race.h - connects to whichever of several addresses answers first (RFC 8305 section 5). The next
 * starts when one fails or is slow, and the two families take turns. */
#pragma once

#include "base/address.h"
#include "gateway/limits.h"
#include "gateway/net/stream.h"

/* Starts zeroed but for the first group. */
struct race {
    struct task *task; /* it sets this one's deadline */
    uint16_t port;
    int (*open_socket)(void *context, int family); /* NULL for this process's own network */
    void *context;
    bool is_ipv4s_turn;

    struct address addresses[ADDRESSES_MAX]; /* those that have started come first */
    struct stream *attempts[ADDRESSES_MAX];
    size_t count, started;
    int last_errno;
};

/* At any time. */
void race_add(struct race *race, const struct address *address);

/* `is_slow` says that the task's deadline has passed. *address is the last one tried, or with
 * IO_DONE the winner's. IO_END when all that were added have failed. */
enum io race_advance(struct race *race, bool is_slow, struct stream **won, struct address *address);

void race_free(struct race *race);
