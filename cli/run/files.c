#include "cli/run/files.h"

#include <unistd.h>

#include "base/memory.h"
#include "ca/trust.h"
#include "sandbox-lite/cover.h"
#include "sandbox-lite/layout.h"

static void add_bundles(struct run_files *files)
{
    trust_find_bundles(&files->bundles);
    if (files->bundles.count == 0)
        strings_add(&files->bundles, "/run/postern/ca-bundle.pem");
    for (size_t i = 0; i < files->bundles.count; i++)
        plan_add(&files->plan,
                 (struct step){ STEP_FILE, files->bundles.items[i], .flags = STEP_LATE });
}

/* Hiding comes last, since it may cover what the other steps act on. */
static void cover_own_files(struct plan *plan, const struct places *places,
                            const struct policy *policy)
{
    const struct strings *trusted[] = { policy_files(policy), &policy_network(policy)->ca_files };
    for (size_t list = 0; list < COUNT(trusted); list++)
        for (size_t i = 0; i < trusted[list]->count; i++)
            cover_read_only(plan, trusted[list]->items[i]);

    for (size_t i = 0; i < policy_credential_count(policy); i++)
        if (policy_credential(policy, i)->source == SOURCE_FILE)
            cover_hide(plan, policy_credential(policy, i)->from);
    cover_hide(plan, places->config);
    cover_hide(plan, places->state);
}

static bool check_apart(const char *project, const char *own_folder, struct error *err)
{
    AUTO(drop_memory) char *real = realpath(own_folder, NULL);
    return real == NULL || strcmp(real, project) != 0 ||
           error_set(err, ERR_CONFIG,
                     "will not run in %s: Postern keeps its own files there, out of the command's "
                     "reach; change to a project's folder, or set POSTERN_HOME to another",
                     project);
}

bool run_files_plan(const struct places *places, const struct policy *policy, struct run_files *out,
                    struct error *err)
{
    const struct layout layout = { places->home, places->project, places->cwd, geteuid() == 0 };
    if (!layout_plan(&layout, &out->plan, err) ||
        !check_apart(places->project, places->config, err) ||
        !check_apart(places->project, places->state, err))
        return false;
    add_bundles(out);
    cover_own_files(&out->plan, places, policy);
    layout_finish(&out->plan);
    return true;
}

void run_files_free(struct run_files *files)
{
    plan_free(&files->plan);
    strings_free(&files->bundles);
}
