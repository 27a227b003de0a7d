#include "gateway/net/dial.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/sockets.h"
#include "gateway/net/parent_tunnel.h"
#include "gateway/net/resolver.h"
#include "gateway/net/stream_tls.h"
#include "gateway/worker.h"

enum dial_state {
    DIAL_RESOLVING,
    DIAL_CONNECTING, /* the answer holds only addresses that the guard passed */
    DIAL_TUNNELLING, /* `stream` is set from here on; it may lead to a parent proxy */
    DIAL_SECURING,
};

struct dial {
    struct worker *worker;
    struct visit *visit;
    struct task *task;
    enum dial_state state;
    int64_t give_up_ms;
    struct lookup lookup;
    struct stream *attempts[ADDRESSES_MAX]; /* beside the answer's addresses */
    size_t started;
    int last_errno;
    enum dial_purpose purpose;
    struct parent_tunnel tunnel; /* with a parent, its address is the one dialled */
    struct stream *stream;
};

static enum io fail(struct dial *dial, enum fault fault, const char *detail)
{
    bool is_parents = dial->tunnel.parent != NULL && (fault == FAULT_DNS || fault == FAULT_CONNECT);
    ruling_refuse(&dial->visit->ruling, is_parents ? FAULT_PARENT : fault, detail);
    return IO_FAILED;
}

static struct dial *dial_new(struct visit *visit, struct task *task)
{
    CHECK(decision_allows(&visit->ruling.decision) && visit->ruling.refusal.fault == FAULT_NONE);
    struct worker *worker = visit->worker;
    struct dial *dial = malloc(sizeof *dial);
    if (dial == NULL) {
        ruling_refuse(&visit->ruling, FAULT_RESOURCES, strerror(ENOMEM));
        return NULL;
    }
    *dial = (struct dial){ worker, visit, task, DIAL_RESOLVING, task->loop->now_ms + DIAL_MS };
    worker->dials++;
    task_set_deadline(task, NEXT_ADDRESS_MS);
    task_wake(task);
    return dial;
}

struct dial *dial_start_loopback(struct visit *visit, struct task *task,
                                 const struct address *first)
{
    struct dial *dial = dial_new(visit, task);
    if (dial == NULL)
        return NULL;
    bool is_ipv6 = !address_is_ipv4(first);
    dial->lookup.answer =
        (struct answer){ .addresses = { loopback_addresses[is_ipv6], loopback_addresses[!is_ipv6] },
                         .count = 2 };
    dial->state = DIAL_CONNECTING;
    return dial;
}

static const struct parent *choose_parent(struct dial *dial)
{
    struct worker *worker = dial->worker;
    const struct question *question = &dial->visit->ruling.question;
    const struct parent *parent =
        parents_choose(&policy_network(worker->config->policy)->parents, question->destination,
                       dial->purpose != DIAL_FOR_TUNNEL && !question->is_tls);
    if (parent == NULL || parent->kind == PARENT_UNUSABLE || parent->destination.host.is_name)
        return parent;
    /* `serve` was started in a shell that `postern env` had pointed at it. */
    const struct endpoint endpoint = { parent->destination.host.address, parent->destination.port };
    enum ownership owner = own_addresses_judge(&worker->own, &endpoint, worker->loop.now_ms);
    return owner != OWNED_BY_OUR_LISTENER ? parent : NULL;
}

static const struct address *known_address(const struct dial *dial, const struct host *host)
{
    return host->is_name ? policy_pin(dial->worker->config->policy, host) : &host->address;
}

/* The parent resolves a name, so only an address that we know already can be guarded. */
static bool aim_through_parent(struct dial *dial)
{
    struct visit *visit = dial->visit;
    if (dial->tunnel.parent->kind == PARENT_UNUSABLE)
        return ruling_refuse(&visit->ruling, FAULT_PARENT, dial->tunnel.parent->flaw);
    dial->tunnel.target = *visit->ruling.question.destination;
    const struct address *known = known_address(dial, &dial->tunnel.target.host);
    bool is_pinned = known != NULL && dial->tunnel.target.host.is_name;
    /* Proxies keep CONNECT for port 443, so plain requests go to them as requests. */
    if (dial->tunnel.parent->kind == PARENT_HTTP && dial->purpose == DIAL_FOR_REQUESTS &&
        !visit->ruling.question.is_tls && !is_pinned)
        visit->forwarder = dial->tunnel.parent;
    if (known == NULL)
        return true;
    visit->has_address = true;
    visit->address = *known;
    host_from_address(&visit->address, &dial->tunnel.target.host);
    visit->ruling.decision = visit_guard(visit, &visit->address);
    return decision_allows(&visit->ruling.decision) ||
           ruling_refuse(&visit->ruling, FAULT_POLICY, NULL);
}

static const struct destination *next_hop(const struct dial *dial)
{
    return dial->tunnel.parent != NULL ? &dial->tunnel.parent->destination
                                       : dial->visit->ruling.question.destination;
}

struct dial *dial_start(struct visit *visit, struct task *task, enum dial_purpose purpose)
{
    struct dial *dial = dial_new(visit, task);
    if (dial == NULL)
        return NULL;
    dial->purpose = purpose;
    dial->tunnel.parent = choose_parent(dial);
    if (dial->tunnel.parent != NULL && !aim_through_parent(dial)) {
        dial_free(dial);
        return NULL;
    }
    const struct host *host = &next_hop(dial)->host;
    const struct address *known = known_address(dial, host);
    if (known != NULL)
        dial->lookup.answer = (struct answer){ .addresses = { *known }, .count = 1 };
    else
        lookup_start(&dial->lookup, dial->worker->resolver, host->text, task);
    return dial;
}

static void drop_attempts(struct dial *dial)
{
    for (size_t i = 0; i < dial->started; i++)
        stream_free(TAKE(dial->attempts[i]));
}

void dial_free(struct dial *dial)
{
    if (dial == NULL)
        return;
    lookup_abandon(&dial->lookup);
    drop_attempts(dial);
    stream_free(dial->stream);
    dial->worker->dials--;
    free(dial);
}

static void note_address(struct dial *dial, const struct address *address)
{
    if (dial->tunnel.parent != NULL)
        return;
    dial->visit->has_address = true;
    dial->visit->address = *address;
}

static enum io guard_answer(struct dial *dial)
{
    struct answer *answer = &dial->lookup.answer;
    if (lookup_is_waiting(&dial->lookup))
        return IO_WAIT;
    if (answer->count == 0)
        return fail(dial, answer->timed_out ? FAULT_TIMEOUT : FAULT_DNS, answer->failure);
    if (dial->tunnel.parent != NULL)
        return IO_DONE;

    size_t passed = 0;
    struct decision decision;
    for (size_t i = 0; i < answer->count; i++) {
        note_address(dial, &answer->addresses[i]);
        decision = visit_guard(dial->visit, &answer->addresses[i]);
        if (decision_allows(&decision))
            answer->addresses[passed++] = answer->addresses[i];
    }
    answer->count = passed;
    if (passed > 0)
        return IO_DONE;
    dial->visit->ruling.decision = decision;
    return fail(dial, FAULT_POLICY, NULL);
}

static struct stream *attempt_new(struct dial *dial, const struct address *address)
{
    const struct endpoint endpoint = { *address, next_hop(dial)->port };
    union socket_address to;
    socklen_t length = endpoint_to_socket(&endpoint, &to);
    note_address(dial, address);
    const struct sandbox_access *sandbox = &dial->worker->config->sandbox;
    AUTO(drop_fd) int fd = -1;
    if (dial->visit->via == VIA_PUBLISH)
        fd = sandbox->open_socket(sandbox->context, to.any.sa_family);
    else
        fd = socket(to.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) != 0 ||
        (connect(fd, &to.any, length) != 0 && errno != EINPROGRESS)) {
        dial->last_errno = errno;
        return NULL;
    }
    struct stream *stream = stream_new(dial->task, take_fd(&fd));
    if (stream == NULL)
        dial->last_errno = ENOMEM;
    return stream;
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

/* RFC 8305 section 5: the next address starts when one fails or is slow, and the first to
 * connect wins. */
static enum io race_addresses(struct dial *dial, bool is_slow)
{
    const struct answer *answer = &dial->lookup.answer;
    size_t pending = 0;
    for (size_t i = 0; i < dial->started; i++) {
        if (dial->attempts[i] == NULL || !dial->attempts[i]->writable) {
            pending += dial->attempts[i] != NULL;
        } else if ((dial->last_errno = connect_outcome(dial->attempts[i])) != 0) {
            stream_free(TAKE(dial->attempts[i]));
        } else {
            dial->stream = TAKE(dial->attempts[i]);
            note_address(dial, &answer->addresses[i]);
            drop_attempts(dial);
            return IO_DONE;
        }
    }
    for (bool wants_one = is_slow || pending == 0; wants_one && dial->started < answer->count;) {
        struct stream *attempt = attempt_new(dial, &answer->addresses[dial->started]);
        dial->attempts[dial->started++] = attempt;
        pending += attempt != NULL;
        wants_one = attempt == NULL;
    }
    if (pending > 0)
        return IO_WAIT;
    int cause = dial->last_errno;
    bool is_ours = cause == EMFILE || cause == ENFILE || cause == ENOMEM || cause == ENOBUFS;
    return fail(dial, is_ours ? FAULT_RESOURCES : FAULT_CONNECT, strerror(cause));
}

static enum io pass_parent(struct dial *dial)
{
    if (dial->tunnel.parent == NULL || dial->visit->forwarder != NULL)
        return IO_DONE;
    return parent_tunnel_advance(&dial->tunnel, dial->stream, &dial->visit->ruling);
}

static enum io secure(struct dial *dial)
{
    const struct question *question = &dial->visit->ruling.question;
    struct stream *stream = dial->stream;
    if (!question->is_tls)
        return IO_DONE;
    if (stream->tls == NULL) {
        SSL *tls = tls_client_session(&dial->worker->tls_client, question->destination,
                                      dial->purpose == DIAL_FOR_REQUESTS);
        if (tls == NULL)
            return fail(dial, FAULT_RESOURCES, "TLS could not be set up");
        stream_start_tls(stream, tls);
    }
    enum io received = stream_fill(stream);
    enum io sent = stream_flush(stream);
    const char *verdict = tls_client_verdict(stream->tls);
    if (verdict != NULL)
        return fail(dial, FAULT_CERTIFICATE, verdict);
    if (received == IO_END || received == IO_FAILED || sent == IO_FAILED)
        return fail(dial, FAULT_ORIGIN_TLS,
                    stream->failure != NULL ? stream->failure : "it hung up on the handshake");
    return stream->is_secure ? IO_DONE : IO_WAIT;
}

enum io dial_advance(struct dial *dial, struct stream **out)
{
    static const char *const silences[] = {
        [DIAL_RESOLVING] = "DNS did not answer in time",
        [DIAL_CONNECTING] = "the connection was not accepted in time",
        [DIAL_TUNNELLING] = "the parent proxy did not answer in time",
        [DIAL_SECURING] = "the TLS handshake did not finish in time",
    };
    bool is_slow = dial->task->overdue;
    if (is_slow)
        task_set_deadline(dial->task, NEXT_ADDRESS_MS);

    enum io io = IO_WAIT;
    if (dial->state == DIAL_RESOLVING && (io = guard_answer(dial)) == IO_DONE)
        dial->state = DIAL_CONNECTING;
    if (dial->state == DIAL_CONNECTING && (io = race_addresses(dial, is_slow)) == IO_DONE)
        dial->state = DIAL_TUNNELLING;
    if (dial->state == DIAL_TUNNELLING && (io = pass_parent(dial)) == IO_DONE)
        dial->state = DIAL_SECURING;
    if (dial->state == DIAL_SECURING && (io = secure(dial)) == IO_DONE)
        *out = TAKE(dial->stream);
    if (io == IO_WAIT && dial->task->loop->now_ms >= dial->give_up_ms)
        return fail(dial, FAULT_TIMEOUT, silences[dial->state]);
    return io;
}
