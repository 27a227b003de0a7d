#include "sandbox-lite/limits_cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"

#define HIERARCHY "/sys/fs/cgroup"
#define PREFIX "postern-"
/* The processes sit one level below the limits, so a cgroup namespace of theirs shows none. */
#define LEAF "sandbox"

enum { FILE_MAX = 64 * 1024, PIDS_MAX = 1 << 22 };

/* Returns its text, which is empty if it cannot be read. */
static char *read_setting(const char *folder, const char *name)
{
    AUTO(drop_memory) char *path = must_format("%s/%s", folder, name);
    AUTO(buffer_free) struct buffer text = { 0 };
    bool is_read = file_read(path, FILE_MAX, &text, &(struct error){ 0 });
    return must_copy(is_read ? buffer_text(&text) : "");
}

static bool write_setting(const char *folder, const char *name, const char *text)
{
    AUTO(drop_memory) char *path = must_format("%s/%s", folder, name);
    AUTO(drop_fd) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    return fd >= 0 && fd_write_all(fd, slice_of(text));
}

/* What follows `start` on the first line that has it. Its `ptr` is NULL if none does. */
static struct slice find_line(const char *text, struct slice start)
{
    for (struct slice rest = slice_of(text); rest.len > 0;) {
        struct slice line = slice_split(&rest, '\n');
        if (slice_starts_with(line, start))
            return slice_skip(line, start.len);
    }
    return (struct slice){ 0 };
}

static char *find_own(void)
{
    AUTO(drop_memory) char *memberships = read_setting("/proc/self", "cgroup");
    struct slice path = find_line(memberships, SLICE("0::"));
    if (path.len == 0 || slice_starts_with(path, SLICE("/..")))
        return NULL;
    return must_format(HIERARCHY "%.*s", path.len > 1 ? (int)path.len : 0, (const char *)path.ptr);
}

static char *parent_for(const char *own)
{
    char *parent = must_copy(own);
    if (strcmp(own, HIERARCHY) != 0) /* the root alone may have both processes and children */
        *strrchr(parent, '/') = '\0';
    return parent;
}

/* Those of the limits that a new cgroup in `parent` could hold. */
static struct limits offered_by(const char *parent, const struct limits *wanted)
{
    struct limits offered = { 0 };
    AUTO(drop_memory) char *controllers = read_setting(parent, "cgroup.subtree_control");
    /* Moving a process takes the right to write this file of the common ancestor. */
    AUTO(drop_memory) char *members = must_format("%s/cgroup.procs", parent);
    if (access(parent, W_OK) != 0 || access(members, W_OK) != 0)
        return offered;
    struct slice text = slice_of(controllers), rest = slice_split(&text, '\n');
    while (rest.len > 0) {
        struct slice controller = slice_split(&rest, ' ');
        if (slice_equal(controller, SLICE("memory")))
            offered.memory = wanted->memory;
        if (slice_equal(controller, SLICE("pids")))
            offered.pids = wanted->pids;
    }
    return offered;
}

bool cgroup_can_limit_memory(void)
{
    AUTO(drop_memory) char *own = find_own();
    AUTO(drop_memory) char *parent = own != NULL ? parent_for(own) : NULL;
    return parent != NULL && offered_by(parent, &(struct limits){ .memory = 1 }).memory != 0;
}

/* The kernel refuses while a process is in it. */
static void remove_pair(const char *path)
{
    AUTO(drop_memory) char *leaf = must_format("%s/" LEAF, path);
    rmdir(leaf);
    rmdir(path);
}

/* Those of launchers that were killed. */
static void remove_abandoned(const char *parent)
{
    DIR *folder = opendir(parent);
    if (folder == NULL)
        return;
    uint64_t pid;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        struct slice name = slice_of(entry->d_name);
        if (slice_starts_with(name, SLICE(PREFIX)) &&
            slice_to_number(slice_skip(name, strlen(PREFIX)), INT_MAX, &pid) &&
            ((pid_t)pid == getpid() || (kill((pid_t)pid, 0) != 0 && errno == ESRCH))) {
            AUTO(drop_memory) char *path = must_format("%s/%s", parent, entry->d_name);
            remove_pair(path);
        }
    }
    closedir(folder);
}

/* To leave the launcher's cgroup must not lift its limits. `most` is 0 for none of our own. */
static bool set_limit(const char *path, const char *own, const char *name, uint64_t most)
{
    AUTO(drop_memory) char *inherited = read_setting(own, name);
    struct slice text = slice_of(inherited);
    uint64_t number;
    if (most == 0 || (slice_to_number(slice_split(&text, '\n'), most, &number)))
        return inherited[0] == '\0' || write_setting(path, name, inherited);
    AUTO(drop_memory) char *ours = must_format("%" PRIu64 "\n", most);
    return write_setting(path, name, ours);
}

static bool set_limits(const char *path, const char *own, const struct limits *limits)
{
    uint64_t with_init = limits->pids != 0 ? MIN(limits->pids + 1, PIDS_MAX) : 0;
    if (!set_limit(path, own, "memory.max", limits->memory) ||
        !set_limit(path, own, "pids.max", with_init) || !set_limit(path, own, "memory.high", 0) ||
        !set_limit(path, own, "cpu.max", 0))
        return false;
    /* Or the excess would only go to swap. A kernel without swap lacks the file. */
    return limits->memory == 0 ? set_limit(path, own, "memory.swap.max", 0)
                               : write_setting(path, "memory.swap.max", "0\n") || errno == EACCES;
}

bool cgroup_make(struct cgroup *cgroup, struct limits *limits, struct error *err)
{
    AUTO(drop_memory) char *own = limits->memory != 0 || limits->pids != 0 ? find_own() : NULL;
    if (own == NULL)
        return true;
    AUTO(drop_memory) char *parent = parent_for(own);
    struct limits offered = offered_by(parent, limits);
    if (offered.memory == 0 && offered.pids == 0)
        return true;

    remove_abandoned(parent);
    AUTO(drop_memory) char *path = must_format("%s/" PREFIX "%d", parent, getpid());
    AUTO(drop_memory) char *leaf = must_format("%s/" LEAF, path);
    if (mkdir(path, 0755) != 0)
        return true;
    cgroup->path = TAKE(path);
    if (!set_limits(cgroup->path, own, &offered) || mkdir(leaf, 0755) != 0)
        return error_system(err, "cannot set the limits of the cgroup %s", cgroup->path);
    limits->memory -= offered.memory;
    limits->pids -= offered.pids;
    return true;
}

bool cgroup_admit(const struct cgroup *cgroup, pid_t init, struct error *err)
{
    if (cgroup->path == NULL)
        return true;
    AUTO(drop_memory) char *pid = must_format("%d\n", init);
    return write_setting(cgroup->path, LEAF "/cgroup.procs", pid) ||
           error_system(err, "cannot move the sandbox into the cgroup %s", cgroup->path);
}

bool cgroup_has_killed_for_memory(const struct cgroup *cgroup)
{
    if (cgroup->path == NULL)
        return false;
    AUTO(drop_memory) char *events = read_setting(cgroup->path, "memory.events");
    uint64_t kills;
    return slice_to_number(find_line(events, SLICE("oom_kill ")), UINT64_MAX, &kills) && kills > 0;
}

void cgroup_remove(struct cgroup *cgroup)
{
    if (cgroup->path != NULL)
        remove_pair(cgroup->path);
    free(TAKE(cgroup->path));
}
