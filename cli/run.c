/* run.c - `postern run`: a command in the sandbox, with a gateway of its own in this process. */
#include <stdio.h>

#include "base/text.h"
#include "ca/trust.h"
#include "cli/hosting.h"
#include "cli/run/environment.h"
#include "cli/run/files.h"
#include "cli/run/options.h"
#include "cli/run/record.h"
#include "cli/run/summary.h"
#include "gateway/gateway.h"
#include "sandbox-lite/sandbox.h"

/* Starts zeroed, and is filled in from top to bottom. */
struct run {
    struct run_options options;
    struct places places;
    struct policy *policy;
    struct run_files files;
    struct sandbox *sandbox;
    struct secrets *secrets;
    struct environment environment;
    struct authority *authority;
    struct buffer bundle;
    struct audit *audit;
    struct gateway *gateway;
};

static void run_free(struct run *run)
{
    buffer_free(&run->bundle);
    authority_free(run->authority);
    environment_free(&run->environment);
    secrets_free(run->secrets);
    run_files_free(&run->files);
    policy_free(run->policy);
    places_free(&run->places);
    run_options_free(&run->options);
}

static bool plan(struct run *run, char **args, struct error *err)
{
    return sandbox_check_stdio(err) && run_options_parse(args, &run->options, err) &&
           places_find(&run->places, err) &&
           (run->policy = policy_options_load(&run->options.policy, &run->places, err)) != NULL &&
           run_files_plan(&run->places, run->policy, &run->files, err);
}

static bool check_free_of_secrets(const struct run *run, const char *word, struct error *err)
{
    const struct credential *found = secrets_find_in(run->secrets, slice_of(word));
    if (found == NULL)
        return true;
    const char *variable = found->variable != NULL ? found->variable : "VARIABLE";
    return error_set(err, ERR_CONFIG,
                     "the command line holds the real secret of %s, probably because your shell "
                     "expanded \"$%s\" before Postern started; leave that to a shell in the "
                     "sandbox, with single quotes: sh -c '... \"$%s\" ...'",
                     found->name, variable, variable);
}

static bool load_secrets(struct run *run, struct error *err)
{
    run->secrets = secrets_load(run->policy, err);
    if (run->secrets == NULL || !check_free_of_secrets(run, run->options.name, err))
        return false;
    for (char *const *word = run->options.command; *word != NULL; word++)
        if (!check_free_of_secrets(run, *word, err))
            return false;
    environment_build(&run->environment, run->policy, run->secrets, run->files.bundles.items[0],
                      run->places.project);
    return true;
}

static int describe(struct run *run, struct error *err)
{
    if (!load_secrets(run, err))
        return STATUS_OWN_FAILURE;
    AUTO(buffer_free) struct buffer command = { 0 };
    AUTO(buffer_free) struct buffer text = { 0 };
    plan_describe(&run->files.plan, &text);
    environment_describe(&run->environment, &text);
    record_add_command(run->options.command, &command);
    buffer_format(&text, "%-12s ", "run");
    text_add_printable(&text, buffer_bytes(&command));
    puts(buffer_text(&text));
    return 0;
}

static bool make_gateway(struct run *run, struct error *err)
{
    const struct strings *ca_files = &policy_network(run->policy)->ca_files;
    if ((run->authority = authority_new(err)) == NULL ||
        !trust_add_bundle(run->authority, ca_files, &run->bundle, err) ||
        (run->audit = record_open(&run->options, &run->places, run->policy, err)) == NULL)
        return false;
    run->gateway = gateway_new(&(struct gateway_config){ .policy = run->policy,
                                                         .secrets = run->secrets,
                                                         .authority = run->authority,
                                                         .audit = run->audit,
                                                         .workers = 1 });
    return true;
}

static bool open_doors(struct run *run, struct error *err)
{
    static const enum door doors[] = {
        [LISTENER_CAPTURE] = DOOR_CAPTURE,
        [LISTENER_DNS] = DOOR_DNS,
        [LISTENER_PROXY] = DOOR_PROXY,
    };
    struct listeners listeners;
    if (!sandbox_await(run->sandbox, &listeners, err))
        return false;
    for (size_t i = 0; i < listeners.count; i++)
        gateway_add_door(run->gateway, doors[listeners.kinds[i]], listeners.fds[i]);
    if (listeners.capture_errno != 0) {
        environment_add_proxy(&run->environment);
        report("this kernel gives the sandbox no nftables (%s), so only programs that obey "
               "HTTPS_PROXY will have a network; load the modules nf_tables, nft_chain_nat and "
               "nft_nat to change that",
               strerror(listeners.capture_errno));
    }
    return gateway_start(run->gateway, err);
}

/* Init is cloned before any secret is read, and builds the sandbox while the gateway is made. */
static int launch(struct run *run, struct error *err)
{
    if (!places_make_state(&run->places, err) ||
        (run->sandbox = sandbox_new(&run->files.plan, err)) == NULL)
        return STATUS_OWN_FAILURE;
    hosting_equip_process(); /* only now, so that the command inherits none of it */
    if (!load_secrets(run, err) || !make_gateway(run, err) || !open_doors(run, err))
        return STATUS_OWN_FAILURE;

    const struct launch launch = { run->options.command, run->environment.entries.items,
                                   buffer_bytes(&run->bundle) };
    if (!sandbox_start(run->sandbox, &launch, err))
        return STATUS_OWN_FAILURE;
    buffer_free(&run->bundle);
    return sandbox_wait(run->sandbox, err);
}

/* Ends whatever was started, the command first. Fails if the log lacks records. */
static bool finish(struct run *run, struct error *err)
{
    sandbox_free(TAKE(run->sandbox));
    if (run->gateway != NULL) {
        gateway_stop(run->gateway);
        if (!run->options.quiet)
            summary_report(gateway_denials(run->gateway), run->options.policy.file);
        gateway_free(TAKE(run->gateway));
    }
    return run->audit == NULL || audit_close(TAKE(run->audit), err);
}

static int run_main(char **args)
{
    AUTO(run_free) struct run run = { 0 };
    struct error err = { 0 };
    int status = STATUS_OWN_FAILURE;
    if (plan(&run, args, &err))
        status = run.options.dry_run ? describe(&run, &err) : launch(&run, &err);
    if (err.kind != ERR_NONE)
        report("%s", err.text);

    struct error log_err = { 0 };
    if (finish(&run, &log_err))
        return status;
    report("%s", log_err.text);
    return STATUS_OWN_FAILURE;
}

const struct command command_run = {
    .name = "run",
    .operands = "[--] COMMAND...",
    .summary = "Run a command in the sandbox, with the gateway as its only network",
    .details =
        "The command can write the project, read the system's folders, and reach the hosts\n"
        "that the policy allows. The exit status is its own, or 128 + the signal that ended\n"
        "it; 125 when Postern itself fails; 126 or 127 when it cannot be run or found.",
    .main = run_main,
};
