#include "sandbox-lite/project/project.h"

#include "base/memory.h"

struct project {
    struct strings work_trees;
};
struct project *project_survey(UNUSED const struct layout *layout, UNUSED struct error *err)
{
    return must_alloc(sizeof(struct project));
}
void project_free(struct project *project)
{
    free(project);
}
const struct strings *project_work_trees(const struct project *project)
{
    return &project->work_trees;
}
bool project_plan_covers(UNUSED struct project *project, UNUSED const struct layout *layout,
                         UNUSED struct git *git, UNUSED struct plan *plan, UNUSED struct error *err)
{
    return true;
}
void project_finish(UNUSED struct project *project, UNUSED struct notices *notices)
{
}
