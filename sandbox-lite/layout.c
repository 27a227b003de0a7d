#include "sandbox-lite/layout.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "sandbox-lite/names.h"

/* Most of /var stays out: it holds logs, databases and daemons' sockets. */
static const char *const system_folders[] = {
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/nix/store",
    "/var/lib/ca-certificates",
};

/* Shared with every other program of the host, which keep their sockets there. */
static const char *const shared_folders[] = { "/tmp", "/var/tmp", "/run", "/dev/shm" };

static const char *find_objection(const char *project, const char *real_home)
{
    if (strcmp(project, "/") == 0)
        return "the whole system would be writable";
    if (path_is_within(real_home, project))
        return "your home, with its keys and settings, would be open to the command";
    if (strcmp(project, "/usr") == 0 || strcmp(project, "/etc") == 0 ||
        path_is_within(project, "/proc") || path_is_within(project, "/sys"))
        return "the system's own files would be writable";
    for (size_t i = 0; i < COUNT(shared_folders); i++)
        if (path_is_within(shared_folders[i], project))
            return "other programs' sockets and temporary files would be open to the command";
    return NULL;
}

/* A link, such as /bin on a merged /usr, stays a link. */
static void add_system_folder(struct plan *plan, const char *path, unsigned flags)
{
    char link[PATH_MAX] = "";
    struct stat status;
    if (readlink(path, link, sizeof link - 1) > 0 && strstr(link, "usr/") != NULL) {
        plan_add(plan, (struct step){ STEP_SYMLINK, path, link });
    } else if (stat(path, &status) == 0) {
        AUTO(drop_memory) char *real = realpath(path, NULL);
        plan_add(plan, (struct step){ STEP_BIND, path, real != NULL ? real : path, flags });
    }
}

static void add_system(struct plan *plan, bool is_root)
{
    static const struct step for_root[] = {
        { STEP_HIDE_PRIVATE, "/etc" },
        { STEP_HIDE, "/sys/firmware", .flags = STEP_OPTIONAL },
        { STEP_HIDE, "/sys/kernel/debug", .flags = STEP_OPTIONAL },
        { STEP_HIDE, "/sys/kernel/tracing", .flags = STEP_OPTIONAL },
    };
    static const struct step fresh[] = {
        { STEP_PROC, "/proc" },
        { STEP_TMPFS, "/tmp", .mode = 01777 },
        { STEP_TMPFS, "/var/tmp", .mode = 01777 },
        { STEP_TMPFS, "/run", .mode = 0755 },
        { STEP_SYMLINK, "/var/run", "../run" },
    };
    for (size_t i = 0; i < COUNT(system_folders); i++)
        add_system_folder(plan, system_folders[i], is_root ? STEP_DISOWNED : 0);
    add_system_folder(plan, "/sys", 0); /* sysfs cannot be disowned */
    for (size_t i = 0; is_root && i < COUNT(for_root); i++)
        plan_add(plan, for_root[i]);
    for (size_t i = 0; i < COUNT(fresh); i++)
        plan_add(plan, fresh[i]);
    plan_add_dev(plan, "/dev");
}

/* The home goes where the real one is: that covers it if a system folder holds it, and a project
 * inside it keeps its place. A service account's home may be / or missing. */
static void add_home(struct plan *plan, const char *home, const char *real_home)
{
    if (strcmp(real_home, "/") == 0)
        return;
    plan_add(plan, (struct step){ STEP_TMPFS, real_home, .flags = STEP_OPTIONAL, .mode = 0700 });
    if (strcmp(home, real_home) != 0)
        plan_add(plan, (struct step){ STEP_SYMLINK, home, real_home, STEP_OPTIONAL });
}

bool layout_check_project(const struct layout *layout, struct error *err)
{
    AUTO(drop_memory) char *resolved = realpath(layout->home, NULL);
    const char *real_home = resolved != NULL ? resolved : layout->home;
    const char *objection = find_objection(layout->project, real_home);
    if (objection != NULL)
        return error_set(err, ERR_CONFIG, "will not run in %s: %s; change to a project's folder",
                         layout->project, objection);
    return true;
}

bool layout_plan(const struct layout *layout, struct plan *plan, struct error *err)
{
    AUTO(drop_memory) char *home = must_copy(layout->home);
    for (size_t end = strlen(home); end > 1 && home[end - 1] == '/'; end--)
        home[end - 1] = '\0';
    AUTO(drop_memory) char *resolved = realpath(home, NULL);
    const char *real_home = resolved != NULL ? resolved : home;

    add_system(plan, layout->is_root);
    add_home(plan, home, real_home);
    plan_add(plan, (struct step){ STEP_BIND, layout->project, layout->project, STEP_WRITABLE });
    plan->cwd = must_copy(layout->cwd);
    return names_plan(plan, err);
}

/* Otherwise a write to a folder that is merely on the way to a mount would seem to work. */
void layout_finish(struct plan *plan)
{
    plan_add(plan, (struct step){ STEP_REMOUNT_RO, "/" });
}
