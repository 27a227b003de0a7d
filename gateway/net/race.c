#include "gateway/net/race.h"

#include <errno.h>
#include <netinet/tcp.h>

#include "base/files.h"

void race_add(struct race *race, const struct address *address)
{
    CHECK(race->count < ADDRESSES_MAX);
    race->addresses[race->count++] = *address;
}

static struct stream *attempt_new(struct race *race, const struct address *address)
{
    union socket_address to;
    socklen_t length = endpoint_to_socket(&(struct endpoint){ *address, race->port }, &to);
    AUTO(drop_fd) int fd = -1;
    if (race->open_socket != NULL)
        fd = race->open_socket(race->context, to.any.sa_family);
    else
        fd = socket(to.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) != 0 ||
        (connect(fd, &to.any, length) != 0 && errno != EINPROGRESS)) {
        race->last_errno = errno;
        return NULL;
    }
    struct stream *stream = stream_new(race->task, take_fd(&fd));
    if (stream == NULL)
        race->last_errno = ENOMEM;
    return stream;
}

/* Returns whether the attempt is under way. */
static bool start_next(struct race *race)
{
    struct address *next = &race->addresses[race->started];
    size_t waiting = race->count - race->started, chosen = 0;
    while (chosen < waiting && address_is_ipv4(&next[chosen]) != race->is_ipv4s_turn)
        chosen++;
    if (chosen < waiting) {
        const struct address address = next[chosen];
        memmove(next + 1, next, chosen * sizeof *next);
        *next = address;
    }
    race->is_ipv4s_turn = !address_is_ipv4(next);
    task_set_deadline(race->task, NEXT_ADDRESS_MS);
    race->attempts[race->started] = attempt_new(race, next);
    return race->attempts[race->started++] != NULL;
}

/* For a socket that has become writable. One that failed is readable too. */
static int connect_outcome(const struct stream *attempt)
{
    int cause = 0;
    socklen_t size = sizeof cause;
    if (attempt->readable && getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, &cause, &size) != 0)
        return errno;
    return cause;
}

enum io race_advance(struct race *race, bool is_slow, struct stream **won, struct address *address)
{
    bool is_pending = false, has_failed = false;
    for (size_t i = 0; i < race->started; i++) {
        if (race->attempts[i] == NULL || !race->attempts[i]->writable) {
            is_pending |= race->attempts[i] != NULL;
        } else if ((race->last_errno = connect_outcome(race->attempts[i])) != 0) {
            stream_free(TAKE(race->attempts[i]));
            has_failed = true;
        } else {
            *won = TAKE(race->attempts[i]);
            *address = race->addresses[i];
            race_free(race);
            return IO_DONE;
        }
    }
    for (bool wants_one = is_slow || has_failed || !is_pending;
         wants_one && race->started < race->count;) {
        wants_one = !start_next(race);
        *address = race->addresses[race->started - 1];
        is_pending |= !wants_one;
    }
    return is_pending ? IO_WAIT : IO_END;
}

void race_free(struct race *race)
{
    for (size_t i = 0; i < race->started; i++)
        stream_free(TAKE(race->attempts[i]));
}
