#include "sandbox-lite/git/git.h"

#include "base/memory.h"
#include "sandbox-lite/git/disk.h"
#include "sandbox-lite/git/repository.h"
#include "sandbox-lite/git/tracked.h"

struct git {
    struct repository repository;
    bool points_back;
    char *identity;
    struct tracked tracked;
};

struct git *git_open(const char *project, UNUSED struct error *err)
{
    struct git *git = must_alloc(sizeof *git);
    repository_find(project, &git->repository);
    git->points_back = repository_points_back(&git->repository);
    const char *shared = git->points_back ? git->repository.common : project;
    bool has_main_work_tree = git->points_back && strcmp(disk_name(shared), ".git") == 0;
    git->identity = has_main_work_tree ? disk_parent(shared) : must_copy(shared);
    return git;
}

void git_free(struct git *git)
{
    if (git == NULL)
        return;
    tracked_free(&git->tracked);
    repository_free(&git->repository);
    free(git->identity);
    free(git);
}

const char *git_identity(const struct git *git)
{
    return git->identity;
}

bool git_is_tracked(struct git *git, const char *path)
{
    return tracked_has(&git->tracked, path);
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
