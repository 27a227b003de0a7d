#include "sandbox-lite/layout.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "sandbox-lite/home/account.h"
#include "sandbox-lite/home/grants.h"
#include "sandbox-lite/home/home.h"
#include "sandbox-lite/home/secret_places.h"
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
    "/nix/var/nix/profiles",
    "/gnu/store",
    "/var/lib/ca-certificates",
    "/var/lib/dpkg",
    "/var/lib/apt/lists",
    "/var/lib/rpm",
    "/var/lib/pacman",
    "/var/cache/fontconfig",
};

/* Links into the store, on NixOS and Guix. */
static const char *const system_links[] = { "/run/current-system", "/run/opengl-driver" };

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
    struct stat status;
    if (lstat(path, &status) != 0)
        return;
    AUTO(drop_memory) char *real = realpath(path, NULL);
    if (real != NULL && S_ISLNK(status.st_mode) && path_is_within(real, "/usr"))
        plan_add(plan, (struct step){ STEP_SYMLINK, path, real });
    else if (real != NULL)
        plan_add(plan, (struct step){ STEP_BIND, path, real, flags });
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
    for (size_t i = 0; i < COUNT(system_links); i++) {
        AUTO(drop_memory) char *real = realpath(system_links[i], NULL);
        if (real != NULL && strcmp(real, system_links[i]) != 0)
            plan_add(plan, (struct step){ STEP_SYMLINK, system_links[i], real });
    }
    plan_add_dev(plan, "/dev");
}

static void add_scratch(struct scene *scene)
{
    plan_add(&scene->mounts, (struct step){ STEP_TMPFS, "/tmp", .mode = 01777 });
    plan_add(&scene->mounts, (struct step){ STEP_TMPFS, "/var/tmp", .mode = 01777 });
    AUTO(drop_memory) char *runtime = must_format("/run/user/%u", geteuid());
    plan_add(scene->plan, (struct step){ STEP_FOLDER, runtime, .mode = 0700 });
    scene_set(scene, "XDG_RUNTIME_DIR", runtime);
}

/* A shell that came through a link says so in $PWD, and tools build paths from that. */
static void add_project(struct scene *scene)
{
    const struct layout *layout = scene->layout;
    plan_add(&scene->mounts,
             (struct step){ STEP_BIND, layout->project, layout->project, STEP_WRITABLE });
    scene->plan->cwd = must_copy(layout->cwd);

    const char *logical = getenv("PWD");
    AUTO(route_free) struct route route = { 0 };
    if (logical != NULL && logical[0] == '/' && strcmp(logical, layout->cwd) != 0 &&
        route_find(logical, &route) && strcmp(route.real, layout->cwd) == 0)
        scene_add_links(scene, &route);
}

/* No cover can hide the folder that the project lies in. */
static bool check_apart(const char *project, const char *own_folder, struct error *err)
{
    AUTO(drop_memory) char *real = realpath(own_folder, NULL);
    if (real == NULL)
        return true;
    AUTO(drop_memory) char *projects = must_format("%s/projects", real);
    return (strcmp(project, real) != 0 && !path_is_within(project, projects)) ||
           error_set(err, ERR_CONFIG,
                     "will not run in %s: Postern keeps its own files there, out of the command's "
                     "reach; change to a project's folder, or set POSTERN_HOME to another",
                     project);
}

bool layout_check_project(const struct layout *layout, struct error *err)
{
    AUTO(drop_memory) char *resolved = realpath(layout->home, NULL);
    const char *real_home = resolved != NULL ? resolved : layout->home;
    const char *objection = find_objection(layout->project, real_home);
    if (objection != NULL)
        return error_set(err, ERR_CONFIG, "will not run in %s: %s; change to a project's folder",
                         layout->project, objection);
    return check_apart(layout->project, layout->own_config, err) &&
           check_apart(layout->project, layout->own_state, err);
}

bool layout_plan(const struct layout *layout, struct plan *plan, struct error *err)
{
    AUTO(scene_free) struct scene scene = { 0 };
    scene_start(&scene, layout, plan);
    add_system(plan, layout->is_root);
    add_scratch(&scene);
    home_place(&scene);
    add_project(&scene);
    secret_places_find(&scene);
    if (!secret_places_check_project(&scene, err) || !grants_add(&scene, err) ||
        !home_furnish(&scene, err))
        return false;
    scene_finish(&scene);
    grants_pin(&scene);
    account_plan(plan, scene.inner_home == scene.real_home ? scene.home : scene.inner_home);
    return names_plan(plan, err);
}

void layout_finish(struct plan *plan)
{
    grants_hide_other_sockets(plan);
    /* Otherwise a write to a folder that is merely on the way to a mount would seem to work. */
    plan_add(plan, (struct step){ STEP_REMOUNT_RO, "/" });
}
