#include "sandbox-lite/git/git.h"

#include "base/memory.h"

struct git {
    char *project;
};
struct git *git_open(const char *project, UNUSED struct error *err)
{
    struct git *git = must_alloc(sizeof *git);
    git->project = must_copy(project);
    return git;
}
void git_free(struct git *git)
{
    if (git != NULL)
        free(git->project);
    free(git);
}
const char *git_identity(const struct git *git)
{
    return git->project;
}
bool git_is_tracked(UNUSED struct git *git, UNUSED const char *path)
{
    return false;
}
bool git_plan_binds(UNUSED struct git *git, UNUSED const struct layout *layout,
                    UNUSED struct plan *plan, UNUSED struct error *err)
{
    return true;
}
bool git_plan_covers(UNUSED struct git *git, UNUSED const struct layout *layout,
                     UNUSED const struct strings *work_trees, UNUSED struct plan *plan,
                     UNUSED struct error *err)
{
    return true;
}
bool git_attach(UNUSED struct git *git, UNUSED struct sandbox *sandbox, UNUSED struct error *err)
{
    return true;
}
void git_finish(UNUSED struct git *git, UNUSED struct notices *notices)
{
}
