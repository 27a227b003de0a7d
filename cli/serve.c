/* serve.c - `postern serve`: the gateway alone, for clients that are pointed at it. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>

#include "base/files.h"
#include "base/memory.h"
#include "ca/store.h"
#include "ca/trust.h"
#include "cli/hosting.h"
#include "cli/policy_options.h"
#include "cli/serve/listen.h"
#include "cli/serve/notice.h"
#include "gateway/gateway.h"
#include "sandbox-lite/inside.h"

enum { WORKERS_MAX = 256 };

struct serve_options {
    struct strings listen;
    const char *workers;
    struct policy_options policy;
};

static const struct option_spec specs[] = {
    { "--listen", OPTION_LIST, offsetof(struct serve_options, listen), "ADDR",
      "a loopback address and port, or unix:PATH; may be repeated (127.0.0.1:3128)" },
    { "--workers", OPTION_TEXT, offsetof(struct serve_options, workers), "N",
      "threads that carry traffic (one a core)" },
    { 0 },
};

/* Starts zeroed, and is filled in from top to bottom. */
struct service {
    struct serve_options options;
    unsigned workers;
    struct places places;
    struct policy *policy;
    struct secrets *secrets;
    struct listening *sockets;
    size_t socket_count;
    struct authority *authority;
    struct audit *audit;
    struct gateway *gateway;
    struct notice notice;
};

static bool count_workers(const char *given, unsigned *out, struct error *err)
{
    cpu_set_t cores;
    uint64_t count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    if (given != NULL && (!slice_to_number(slice_of(given), WORKERS_MAX, &count) || count == 0))
        return error_set(err, ERR_CONFIG, "--workers %s: give a number from 1 to %d", given,
                         WORKERS_MAX);
    *out = count < WORKERS_MAX ? (unsigned)count : WORKERS_MAX;
    return true;
}

static bool configure(struct service *service, char **args, struct error *err)
{
    struct serve_options *options = &service->options;
    const struct option_group groups[] = {
        { "Options", specs, options },
        { "Policy options", policy_option_specs, &options->policy },
        { 0 },
    };
    if (!options_parse(&command_serve, groups, 0, args, err) ||
        !count_workers(options->workers, &service->workers, err) ||
        !places_find(&service->places, err))
        return false;
    if (options->listen.count == 0)
        strings_add(&options->listen, "127.0.0.1:3128");
    service->policy = policy_options_load(&options->policy, &service->places, err);
    service->secrets = service->policy != NULL ? secrets_load(service->policy, err) : NULL;
    return service->secrets != NULL;
}

static bool open_sockets(struct service *service, struct error *err)
{
    const struct strings *addresses = &service->options.listen;
    for (size_t i = 0; i < addresses->count; i++)
        if (!listening_open(addresses->items[i], APPEND(service->sockets, service->socket_count),
                            err))
            return false;
    return true;
}

static bool open_state(struct service *service, struct error *err)
{
    if (!places_make_state(&service->places, err))
        return false;
    service->authority = authority_open(service->places.state, err);
    if (service->authority == NULL)
        return false;
    service->audit =
        hosting_open_log(&service->places, service->policy, (struct audit_run){ 0 }, err);
    /* Better to hear of a broken log now than with the first request. */
    return service->audit != NULL && audit_admit(service->audit, err);
}

static void set_variable(json_t *variables, const char *name, const char *value)
{
    json_object_set_new(variables, name, json_string(value));
}

static void add_proxy_variables(const struct service *service, json_t *variables)
{
    static const char *const names[] = { "http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY" };
    for (size_t i = 0; i < service->socket_count; i++) {
        if (service->sockets[i].socket_file != NULL)
            continue;
        AUTO(drop_memory) char *url = must_format("http://%s", service->sockets[i].address);
        for (size_t j = 0; j < COUNT(names); j++)
            set_variable(variables, names[j], url);
        set_variable(variables, "no_proxy", "localhost,127.0.0.1,::1");
        set_variable(variables, "NO_PROXY", "localhost,127.0.0.1,::1");
        set_variable(variables, "NODE_USE_ENV_PROXY", "1");
        return;
    }
}

/* Built with GnuTLS, wget reads no variable for its roots. This file stands in for the system's. */
static bool tell_wget(const struct service *service, const char *bundle_path, json_t *variables,
                      struct error *err)
{
    AUTO(buffer_free) struct buffer settings = { 0 };
    AUTO(drop_fd) int hosts = open("/etc/wgetrc", O_RDONLY | O_CLOEXEC);
    if (hosts >= 0 && !fd_read_all(hosts, BUFFER_MAX, &settings))
        return error_system(err, "cannot read /etc/wgetrc");
    buffer_format(&settings, "\nca_certificate = %s\n", bundle_path);
    AUTO(drop_memory) char *path = must_format("%s/wgetrc", service->places.state);
    set_variable(variables, "SYSTEM_WGETRC", path);
    return file_replace(path, buffer_bytes(&settings), 0600, err);
}

static bool tell_clients(struct service *service, struct error *err)
{
    AUTO(buffer_free) struct buffer bundle = { 0 };
    AUTO(drop_memory) char *bundle_path = must_format("%s/ca-bundle.pem", service->places.state);
    if (!trust_add_bundle(service->authority, &policy_network(service->policy)->ca_files, &bundle,
                          err) ||
        !file_replace(bundle_path, buffer_bytes(&bundle), 0600, err))
        return false;

    json_auto_t *variables = must_have(json_object());
    add_proxy_variables(service, variables);
    for (const char *const *name = trust_variables; *name != NULL; name++)
        set_variable(variables, *name, bundle_path);
    if (!tell_wget(service, bundle_path, variables, err))
        return false;
    for (size_t i = 0; i < policy_credential_count(service->policy); i++) {
        const struct credential *credential = policy_credential(service->policy, i);
        AUTO(drop_memory) char *placeholder = credential_placeholder(credential);
        if (credential->variable != NULL)
            set_variable(variables, credential->variable, placeholder);
    }
    return notice_post(&service->notice, &service->places, variables, err);
}

static bool serve_until(struct service *service, const sigset_t *endings, struct error *err)
{
    const struct gateway_config config = {
        service->policy, service->secrets, service->authority,
        service->audit,  service->workers, is_inside_sandbox(),
    };
    service->gateway = gateway_new(&config);
    for (size_t i = 0; i < service->socket_count; i++)
        gateway_add_door(service->gateway, DOOR_PROXY, take_fd(&service->sockets[i].fd));
    if (!gateway_start(service->gateway, err))
        return false;
    for (size_t i = 0; i < service->socket_count; i++)
        report("listening on %s", service->sockets[i].address);
    sigwait(endings, &(int){ 0 });
    return true;
}

/* Fails if the log lacks records. */
static bool finish(struct service *service, struct error *err)
{
    notice_withdraw(&service->notice);
    gateway_free(service->gateway);
    bool is_whole = service->audit == NULL || audit_close(service->audit, err);
    authority_free(service->authority);
    while (service->socket_count > 0)
        listening_close(&service->sockets[--service->socket_count]);
    free(service->sockets);
    secrets_free(service->secrets);
    policy_free(service->policy);
    places_free(&service->places);
    policy_options_free(&service->options.policy);
    strings_free(&service->options.listen);
    return is_whole;
}

/* They wait until sigwait() takes them, so that none can end us with records unwritten. */
static void hold_endings(sigset_t *endings)
{
    struct sigaction hangup;
    sigemptyset(endings);
    sigaddset(endings, SIGTERM);
    sigaddset(endings, SIGINT);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as by nohup */
        sigaddset(endings, SIGHUP);
    pthread_sigmask(SIG_BLOCK, endings, NULL);
}

static int serve_main(char **args)
{
    struct service service = { .notice.fd = -1 };
    struct error err = { 0 };
    sigset_t endings;
    bool served = configure(&service, args, &err);
    hosting_equip_process();
    hold_endings(&endings);
    served = served && open_sockets(&service, &err) && open_state(&service, &err) &&
             tell_clients(&service, &err) && serve_until(&service, &endings, &err);
    return finish(&service, &err) && served ? 0 : command_fail(&err);
}

const struct command command_serve = {
    .name = "serve",
    .summary = "Run the gateway alone, as a proxy",
    .details =
        "One port takes HTTP proxy requests, CONNECT and SOCKS5. `postern env` points a shell\n"
        "at it. It runs until SIGTERM or SIGINT.",
    .main = serve_main,
};
