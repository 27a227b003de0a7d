#include "gateway/ingress/greeting.h"

#include <stdlib.h>
#include <unistd.h>

#include "gateway/http/http1_server.h"
#include "gateway/ingress/passage.h"
#include "gateway/ingress/socks5.h"
#include "gateway/limits.h"
#include "gateway/net/farewell.h"

struct greeting {
    struct task task;
    struct worker *worker;
    struct stream *client; /* NULL once it has been handed on */
    bool method_is_agreed;
};

static void refuse(struct greeting *greeting, const char *flaw)
{
    struct visit visit;
    visit_open(&visit, greeting->worker, VIA_SOCKS5, &(struct question){ 0 });
    ruling_refuse(&visit.ruling, FAULT_BAD_REQUEST, flaw);
    visit_close(&visit);
    farewell(TAKE(greeting->client), FAREWELL_LINGER);
}

static void agree_on_method(struct greeting *greeting)
{
    struct stream *client = greeting->client;
    struct socks5_result result = socks5_parse_greeting(stream_input(client));
    if (result.consumed == 0 && result.flaw == NULL)
        return;
    greeting->method_is_agreed = result.flaw == NULL;
    socks5_add_choice(stream_draft(client), greeting->method_is_agreed);
    stream_consume(client, result.consumed);
    stream_flush(client);
    if (result.flaw != NULL)
        refuse(greeting, result.flaw);
}

static void take_request(struct greeting *greeting)
{
    struct destination destination;
    struct socks5_result result =
        socks5_parse_request(stream_input(greeting->client), &destination);
    if (result.flaw != NULL) {
        socks5_add_reply(stream_draft(greeting->client), result.code);
        refuse(greeting, result.flaw);
    } else if (result.consumed > 0) {
        stream_consume(greeting->client, result.consumed);
        passage_open(greeting->worker, TAKE(greeting->client), VIA_SOCKS5, &destination);
    }
}

static void take_input(struct greeting *greeting)
{
    task_wake(&greeting->task);
    if (!greeting->method_is_agreed &&
        !socks5_looks_like_greeting(stream_input(greeting->client))) {
        http1_serve_proxy(greeting->worker, TAKE(greeting->client), passage_open);
        return;
    }
    if (!greeting->method_is_agreed)
        agree_on_method(greeting);
    /* A client need not wait for our choice before it sends its request. */
    if (greeting->method_is_agreed)
        take_request(greeting);
}

static void greeting_run(struct task *task)
{
    struct greeting *greeting = OWNER(task, struct greeting, task);
    enum io io = task->overdue || task->loop->stopping ? IO_END : stream_fill(greeting->client);
    if (io == IO_DONE)
        take_input(greeting);
    else if (io != IO_WAIT)
        stream_free(TAKE(greeting->client));
    if (greeting->client != NULL)
        return;
    task_finish(task);
    free(greeting);
}

void greeting_start(struct worker *worker, int fd)
{
    struct greeting *greeting = malloc(sizeof *greeting);
    if (greeting == NULL) {
        close(fd);
        return;
    }
    *greeting = (struct greeting){ .worker = worker };
    greeting->client = stream_accept(&greeting->task, &worker->loop, greeting_run, fd);
    if (greeting->client == NULL)
        free(greeting);
    else
        task_set_deadline(&greeting->task, OPENING_MS);
}
