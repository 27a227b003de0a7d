#include "sandbox-lite/blocker.h"

bool blocker_explain(enum stage stage, struct error *err)
{
    static const char *const texts[] = {
        [STAGE_USER_NAMESPACE] = "cannot make a user namespace (see the sysctls "
                                 "user.max_user_namespaces and kernel.unprivileged_userns_clone, "
                                 "and a container's seccomp filter)",
        [STAGE_ID_MAP] = "cannot use the sandbox's user namespace (see the sysctl "
                         "kernel.apparmor_restrict_unprivileged_userns)",
        [STAGE_OTHER_NAMESPACES] = "cannot make the sandbox's namespaces (see the sysctls "
                                   "user.max_*_namespaces)",
        [STAGE_NETWORK] = "cannot bring up the sandbox's loopback interface",
        [STAGE_MOUNTS] = "cannot mount in the sandbox, which needs Linux 5.12 or later",
        [STAGE_PROC] = "cannot mount /proc in the sandbox, because parts of the host's are masked; "
                       "in Docker, add --security-opt systempaths=unconfined",
        [STAGE_SECCOMP] = "cannot load the sandbox's seccomp filter",
    };
    return error_system(err, "%s", texts[stage]);
}
