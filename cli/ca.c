/* ca.c - `postern ca`: prints or replaces the authority that `serve` uses. */
#include <jansson.h>
#include <stdio.h>

#include "base/memory.h"
#include "ca/store.h"
#include "cli/options.h"
#include "cli/places.h"

static const struct option_spec specs[] = {
    { "--json", OPTION_FLAG, 0, NULL, "the certificate with its name, fingerprint and expiry" },
    { 0 },
};

static void print_json(const struct authority *authority)
{
    struct slice pem = authority_pem(authority);
    struct authority_facts facts = authority_describe(authority);
    json_t *object =
        must_have(json_pack("{s:s%, s:s, s:s, s:s}", "certificate", pem.ptr, pem.len, "name",
                            facts.name, "sha256", facts.sha256, "expires", facts.expires));
    json_dumpf(object, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(object);
}

static bool check_action(const char *action, struct error *err)
{
    if (action == NULL)
        return error_set(err, ERR_CONFIG, "say which: `postern ca cert` or `postern ca rotate`");
    return strcmp(action, "cert") == 0 || strcmp(action, "rotate") == 0 ||
           error_set(err, ERR_CONFIG, "`postern ca` takes cert or rotate, not \"%s\"", action);
}

static int ca_main(char **args)
{
    struct error err = { 0 };
    bool json = false;
    const struct option_group groups[] = { { "Options", specs, &json }, { 0 } };
    AUTO(places_free) struct places places = { 0 };
    if (!options_parse(&command_ca, groups, 1, args, &err) || !check_action(args[0], &err) ||
        !places_find(&places, &err) || !places_make_state(&places, &err))
        return command_fail(&err);

    bool rotate = strcmp(args[0], "rotate") == 0;
    AUTO(drop_authority)
    struct authority *authority =
        rotate ? authority_rotate(places.state, &err) : authority_open(places.state, &err);
    if (authority == NULL)
        return command_fail(&err);
    if (json)
        print_json(authority);
    else
        printf("%.*s", SLICE_ARGS(authority_pem(authority)));
    if (rotate)
        report("the authority is replaced; restart a running `postern serve`, which still uses "
               "the old one, and give its clients this certificate");
    return 0;
}

const struct command command_ca = {
    .name = "ca",
    .operands = "cert|rotate",
    .summary = "Print the certificate that clients of `serve` must trust, or replace it",
    .details =
        "cert prints it as PEM, and makes it on first use. rotate makes a new one and prints\n"
        "that. `postern run` needs neither: each run has an authority of its own.",
    .main = ca_main,
};
