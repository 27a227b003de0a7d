#include "gateway/ingress/missed_ports.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/files.h"
#include "base/sockets.h"
#include "gateway/visit.h"

enum { FRESH_MS = 1000 };

struct port_set {
    uint8_t bits[(UINT16_MAX + 1) / 8];
};

struct missed_ports {
    struct port_set on_host; /* as of `read_at_ms` */
    int64_t read_at_ms;
    struct port_set judged;
};

static bool set_has(const struct port_set *set, uint16_t port)
{
    return (set->bits[port / 8] >> (port % 8) & 1) != 0;
}

static void set_add(struct port_set *set, uint16_t port)
{
    set->bits[port / 8] |= (uint8_t)(1 << (port % 8));
}

/* A row is "0: ADDRESS:PORT ADDRESS:PORT STATE ...", in hexadecimal. Listeners come first. */
static void add_listeners(struct port_set *set, int net_folder, const char *table)
{
    int fd = openat(net_folder, table, O_RDONLY | O_CLOEXEC);
    FILE *rows = fd >= 0 ? fdopen(fd, "r") : NULL;
    if (rows == NULL) {
        drop_fd(&fd);
        return;
    }
    char row[256], port[5], state[3];
    while (fgets(row, sizeof row, rows) != NULL) {
        if (sscanf(row, " %*[0-9]: %*[0-9A-F]:%4s %*s %2s", port, state) != 2)
            continue;
        if (strtoul(state, NULL, 16) != TCP_LISTEN)
            break;
        set_add(set, (uint16_t)strtoul(port, NULL, 16));
    }
    fclose(rows);
}

/* Owns the descriptor of a /proc/PID/net, which may be -1. */
static void read_listeners(struct port_set *set, int net_folder)
{
    *set = (struct port_set){ 0 };
    add_listeners(set, net_folder, "tcp");
    add_listeners(set, net_folder, "tcp6");
    drop_fd(&net_folder);
}

static bool is_only_on_host(struct worker *worker, uint16_t port)
{
    struct missed_ports *missed = worker->missed_ports;
    int64_t now = clock_steady_ms();
    if (missed->read_at_ms == 0 || now - missed->read_at_ms > FRESH_MS) {
        read_listeners(&missed->on_host, open("/proc/self/net", O_PATH | O_CLOEXEC));
        missed->read_at_ms = now;
    }
    if (!set_has(&missed->on_host, port) || set_has(&missed->judged, port))
        return false;
    set_add(&missed->judged, port);

    const struct endpoint endpoint = { loopback_addresses[0], port };
    if (own_addresses_judge(&worker->own, &endpoint, now) == OWNED_BY_OUR_LISTENER)
        return false; /* published */
    /* A client that tries ::1 and then 127.0.0.1 may be about to find its server inside. */
    const struct sandbox_access *sandbox = &worker->config->sandbox;
    struct port_set inside;
    read_listeners(&inside, sandbox->open_net_folder(sandbox->context));
    return !set_has(&inside, port);
}

bool missed_ports_take_packet(struct worker *worker, int fd)
{
    uint8_t packet[64];
    union socket_address sender = { 0 };
    ssize_t got =
        recvfrom(fd, packet, sizeof packet, 0, &sender.any, &(socklen_t){ sizeof sender });
    if (got <= 0)
        return false;
    /* raw(7): an IPv4 socket gets the IP header too. */
    struct cursor c = { .rest = { packet, (size_t)got } };
    cursor_take(&c, sender.any.sa_family == AF_INET ? 4 * (packet[0] & 0xfU) : 0);
    const struct destination missed = { { "localhost", true }, (uint16_t)cursor_uint(&c, 2) };

    if (worker->missed_ports == NULL)
        worker->missed_ports = calloc(1, sizeof *worker->missed_ports);
    if (worker->missed_ports != NULL && !c.starved && is_only_on_host(worker, missed.port)) {
        struct visit visit;
        visit_open(&visit, worker, VIA_HOST_PORT, &(struct question){ &missed });
        ruling_refuse(&visit.ruling, FAULT_HOST_PORT, NULL);
        visit_close(&visit);
    }
    return true;
}
