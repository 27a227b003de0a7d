#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "ca/trust.h"
#include "cli/doctor/checks.h"
#include "cli/policy_options.h"
#include "gateway/audit/reader.h"
#include "sandbox-lite/layout.h"

static void check_certificates(const struct strings *ca_files, struct findings *out)
{
    struct error err = { 0 };
    AUTO(buffer_free) struct buffer bundle = { 0 };
    AUTO(strings_free) struct strings found = { 0 };
    AUTO(drop_authority) struct authority *authority = authority_new(&err);
    trust_find_bundles(&found);
    if (authority == NULL || !trust_add_bundle(authority, ca_files, &bundle, &err)) {
        findings_add(out, "certificates", HEALTH_FAILED, "%s", err.text);
    } else if (found.count > 0) {
        findings_add(out, "certificates", HEALTH_OK, "%s", found.items[0]);
    } else {
        findings_add(out, "certificates", HEALTH_WARNING,
                     "this host has no CA bundle, so public HTTPS sites cannot be verified");
        findings_advise(out, "", "install one", "sudo apt-get install ca-certificates");
    }
}

static void check_policy(const struct places *places, struct findings *out)
{
    struct error err = { 0 };
    AUTO(drop_policy)
    struct policy *policy = policy_options_load(&(struct policy_options){ 0 }, places, &err);
    if (policy == NULL) {
        findings_add(out, "policy", HEALTH_FAILED, "%s", err.text);
        check_certificates(&(struct strings){ 0 }, out);
        return;
    }
    findings_add(out, "policy", HEALTH_OK, "valid; `postern check` prints it");
    check_certificates(&policy_network(policy)->ca_files, out);
}

/* Whether the nearest folder above `path` that exists can be written. Sets errno. */
static bool could_make(const char *path)
{
    AUTO(drop_memory) char *folder = must_copy(path);
    for (char *slash; (slash = strrchr(folder, '/')) != NULL;) {
        slash[slash == folder] = '\0';
        if (access(folder, W_OK | X_OK) == 0)
            return true;
        if (errno != ENOENT || slash == folder)
            break;
    }
    return false;
}

static void check_state(const char *folder, struct findings *out)
{
    struct stat status;
    bool exists = stat(folder, &status) == 0;
    if (!exists && errno == ENOENT && could_make(folder)) {
        findings_add(out, "state", HEALTH_OK, "%s, which the first run will make", folder);
        return;
    }
    bool is_foreign = exists && (!S_ISDIR(status.st_mode) || status.st_uid != geteuid());
    if (exists && !is_foreign && access(folder, R_OK | W_OK | X_OK) == 0) {
        findings_add(out, "state", HEALTH_OK, "%s", folder);
        return;
    }
    findings_add(out, "state", HEALTH_FAILED, "cannot use %s: %s", folder,
                 is_foreign ? "it is not a folder of yours" : strerror(errno));
    findings_advise(out, "", "set POSTERN_HOME to a folder of yours that you can write", "");
}

static void check_log(const struct places *places, struct findings *out)
{
    struct error err = { 0 };
    AUTO(drop_memory) char *path = places_audit_log(places);
    if (access(path, F_OK) != 0) {
        findings_add(out, "audit-log", HEALTH_OK, "none yet");
        return;
    }
    const struct audit_filter all = { 0 };
    AUTO(drop_audit_reader) struct audit_reader *reader = audit_reader_new(path, &all);
    if (access(path, R_OK | W_OK) != 0)
        error_system(&err, "cannot write %s", path);
    else if (audit_span_extend(reader, &(struct audit_span){ 0 }, &err))
        findings_add(out, "audit-log", HEALTH_OK, "%s", path);
    if (err.kind != ERR_NONE) {
        findings_add(out, "audit-log", HEALTH_FAILED, "%s", err.text);
        findings_advise(out, "", "move that file away, and the next run starts a new log", "");
    }
}

/* Only a warning: people ask from their home, and mean the host. */
static void check_project(const struct places *places, struct findings *out)
{
    struct error err = { 0 };
    const struct layout layout = { .home = places->home,
                                   .project = places->project,
                                   .cwd = places->cwd,
                                   .own_state = places->state,
                                   .own_config = places->config };
    if (layout_check_project(&layout, &err))
        findings_add(out, "project", HEALTH_OK, "%s", places->project);
    else
        findings_add(out, "project", HEALTH_WARNING, "%s", err.text);
}

void check_files(struct findings *out)
{
    struct error err = { 0 };
    AUTO(places_free) struct places places = { 0 };
    if (!places_find(&places, &err)) {
        findings_add(out, "project", HEALTH_FAILED, "%s", err.text);
        return;
    }
    check_policy(&places, out);
    check_state(places.state, out);
    check_log(&places, out);
    check_project(&places, out);
}
