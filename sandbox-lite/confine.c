#include "sandbox-lite/confine.h"

#include <sched.h>
#include <unistd.h>

#include "sandbox-lite/blocker.h"
#include "sandbox-lite/filter.h"
#include "sandbox-lite/privileges.h"

bool confine_enter(UNUSED const struct plan *plan, uid_t uid, gid_t gid, struct error *err)
{
    /* The other namespaces are made here, or the launcher's clone() would have to wait for them. */
    return privileges_map_user(uid, gid, err) && privileges_forget_launcher(err) &&
           (unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS) == 0 ||
            blocker_explain(STAGE_OTHER_NAMESPACES, err));
}

bool confine_lock(const struct plan *plan, struct error *err)
{
    if (!privileges_drop(err) || !filter_load(err))
        return false;
    return chdir(plan->cwd) == 0 || error_system(err, "cannot enter %s in the sandbox", plan->cwd);
}

bool confine_command(UNUSED const struct plan *plan)
{
    return true;
}
