#include "sandbox-lite/home/grants.h"

#include <errno.h>
#include <glob.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "sandbox-lite/cover.h"

struct kind {
    const char *option;
    unsigned flags;
    const char *(*find_objection)(const struct route *route);
    const char *if_missing;
};

static bool is_device(mode_t mode)
{
    return S_ISCHR(mode) || S_ISBLK(mode);
}

static bool is_in_dev(const char *path)
{
    return path_is_within(path, "/dev") && !path_is_within(path, "/dev/shm");
}

static const char *object_to_files(const struct route *route)
{
    AUTO(drop_memory) char *runtime = must_format("/run/user/%u", geteuid());
    if (S_ISSOCK(route->status.st_mode))
        return "it is a socket; use --socket";
    if (is_device(route->status.st_mode) || is_in_dev(route->real))
        return "devices come only with --device";
    if (strcmp(route->real, "/") == 0)
        return "that is the whole system; name the folders that the command needs";
    if (path_is_within(route->real, "/proc"))
        return "the sandbox has a /proc of its own";
    if (path_is_within(runtime, route->real))
        return "the host's services listen there; name a folder below it, or use --socket";
    return NULL;
}

static const char *object_to_writing(const struct route *route)
{
    return path_is_within(route->real, "/sys") ? "the kernel's settings stay read-only"
                                               : object_to_files(route);
}

static const char *object_to_socket(const struct route *route)
{
    return S_ISSOCK(route->status.st_mode) ? NULL : "it is not a socket; use --read or --write";
}

static const char *object_to_device(const struct route *route)
{
    if (strcmp(route->real, "/dev") == 0 || path_is_within(route->real, "/dev/pts"))
        return "that would open your terminals; name a device such as /dev/kvm";
    if (is_device(route->status.st_mode) ||
        (S_ISDIR(route->status.st_mode) && is_in_dev(route->real)))
        return NULL;
    return "it is not a device; use --read, --write or --socket";
}

static const struct kind READ = { "--read", 0, object_to_files,
                                  "correct the path, or leave it out" },
                         WRITE = { "--write", STEP_WRITABLE, object_to_writing,
                                   "create it first, or correct the path" },
                         SOCKET = { "--socket", STEP_SOCKET, object_to_socket,
                                    "start its server first" },
                         DEVICE = { "--device", STEP_DEVICES, object_to_device,
                                    "load its driver, or correct the path" };

/* By either name, since /var/run/docker.sock is often a link to something else. */
static const char *find_service(const char *path, const char *real)
{
    static const struct {
        const char *mark, *service;
    } services[] = { { "podman", "Podman" },      { "containerd", "containerd" },
                     { "docker", "Docker" },      { "crio", "CRI-O" },
                     { "buildkit", "BuildKit" },  { "libvirt", "libvirt" },
                     { "/lxd/", "LXD" },          { "/incus/", "Incus" },
                     { "dbus", "D-Bus" },         { "/systemd/", "systemd" },
                     { "/tmux-", "tmux" },        { "/.X11-unix/", "X11" },
                     { "/daemon-socket/", "Nix" } };
    for (size_t i = 0; i < COUNT(services); i++)
        if (strstr(path, services[i].mark) != NULL || strstr(real, services[i].mark) != NULL)
            return services[i].service;
    return slice_ends_with(slice_of(real), SLICE("/bus")) ? "D-Bus" : NULL;
}

static void warn(const struct scene *scene, const struct kind *kind, const char *path,
                 const struct route *route)
{
    struct notices *notices = scene->layout->notices;
    const char *service = kind == &SOCKET ? find_service(path, route->real) : NULL;
    if (service != NULL)
        notices_warn(notices,
                     "--socket %s bypasses the gateway: through %s, the command can act outside "
                     "the sandbox",
                     path, service);
    else if (S_ISBLK(route->status.st_mode))
        notices_warn(notices, "--device %s opens every file on that disk to the command", path);
    else if (strcmp(route->real, scene->real_home) == 0)
        notices_warn(notices,
                     "%s %s puts your real home, with its keys, in the place of the private one",
                     kind->option, path);
}

static bool add_grant(struct scene *scene, const struct kind *kind, const char *path,
                      struct error *err)
{
    AUTO(route_free) struct route route = { 0 };
    if (!route_find(path, &route))
        return errno == ENOENT ? error_set(err, ERR_CONFIG, "%s %s: it does not exist; %s",
                                           kind->option, path, kind->if_missing)
                               : error_system(err, "%s %s", kind->option, path);
    const char *objection = scene_is_own(scene, route.real)
                                ? "Postern keeps its own files there, out of the command's reach"
                                : kind->find_objection(&route);
    if (objection != NULL)
        return error_set(err, ERR_CONFIG, "%s %s: %s", kind->option, path, objection);

    const char *planted = scene_find_planted(scene, &route);
    if (planted != NULL && !path_is_within(route.real, scene->layout->project))
        return error_set(err, ERR_CONFIG,
                         "%s %s: a command in the sandbox could have made the link %s; if you "
                         "mean where it leads, use %s %s",
                         kind->option, path, planted, kind->option, route.real);
    warn(scene, kind, path, &route);
    plan_add(&scene->mounts, (struct step){ STEP_BIND, route.real, route.real, kind->flags });
    scene_add_name(scene, path, &route);
    return true;
}

static bool add_gpu(struct scene *scene, struct error *err)
{
    AUTO(globfree) glob_t found = { 0 };
    if (glob("/dev/{dri,nvidia*,kfd,dxg}", GLOB_BRACE, NULL, &found) != 0)
        return error_set(err, ERR_CONFIG,
                         "--device gpu: there is no /dev/dri, /dev/nvidia*, /dev/kfd or /dev/dxg; "
                         "load the GPU's driver, or name its device");
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!add_grant(scene, &DEVICE, found.gl_pathv[i], err))
            return false;
    return true;
}

static bool add_each(struct scene *scene, const struct kind *kind, const struct strings *paths,
                     struct error *err)
{
    for (size_t i = 0; i < paths->count; i++) {
        bool is_gpu = kind == &DEVICE && strcmp(paths->items[i], "gpu") == 0;
        if (!(is_gpu ? add_gpu(scene, err) : add_grant(scene, kind, paths->items[i], err)))
            return false;
    }
    return true;
}

bool grants_add(struct scene *scene, struct error *err)
{
    const struct layout *layout = scene->layout;
    return add_each(scene, &READ, layout->read, err) &&
           add_each(scene, &WRITE, layout->write, err) &&
           add_each(scene, &SOCKET, layout->sockets, err) &&
           add_each(scene, &DEVICE, layout->devices, err);
}

void grants_pin(const struct scene *scene)
{
    const struct layout *layout = scene->layout;
    for (size_t i = 0; i < layout->read->count; i++)
        cover_pin_way(scene->plan, layout->read->items[i]);
    for (size_t i = 0; layout->write->count > 0 && i < scene->writable.count; i++)
        cover_pin_way(scene->plan, scene->writable.items[i]);
}

/* The kernel's list is far quicker than a search of the folders. A line ends with the path. */
void grants_hide_other_sockets(struct plan *plan)
{
    AUTO(buffer_free) struct buffer list = { 0 };
    if (!file_read("/proc/net/unix", BUFFER_MAX, &list, &(struct error){ 0 }))
        return;
    struct table seen = { 0 };
    for (struct slice rest = buffer_bytes(&list); rest.len > 0;) {
        struct slice line = slice_split(&rest, '\n');
        struct slice name = slice_skip(line, slice_search(line, SLICE(" /")) + 1);
        if (name.len == 0 || table_find(&seen, name) != NULL)
            continue;
        char *path = must_copy_slice(name);
        must_succeed(table_put(&seen, name, path));
        cover_socket(plan, path);
    }
    table_free(&seen, free);
}
