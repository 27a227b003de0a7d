#include "sandbox-lite/tree.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"

static bool set_option(int context, const char *key, const char *value)
{
    return syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, key, value, 0) == 0;
}

int tree_new(const char *type, const char *const *options, unsigned attributes)
{
    AUTO(drop_fd) int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    if (context < 0 || !set_option(context, "source", type))
        return -1;
    for (; options[0] != NULL; options += 2)
        if (!set_option(context, options[0], options[1]))
            return -1;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes);
}

int tree_copy(int folder, const char *path, unsigned lookup, unsigned attributes)
{
    unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | lookup;
    AUTO(drop_fd) int tree = (int)syscall(SYS_open_tree, folder, path, flags);
    struct mount_attr change = { .attr_set = attributes };
    if (tree < 0 || !tree_change(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, change))
        return -1;
    return take_fd(&tree);
}

bool tree_change(int folder, const char *path, unsigned flags, struct mount_attr change)
{
    return syscall(SYS_mount_setattr, folder, path, flags, &change, sizeof change) == 0;
}

bool tree_move(int tree, int folder, const char *path, unsigned flags)
{
    return syscall(SYS_move_mount, tree, "", folder, path, MOVE_MOUNT_F_EMPTY_PATH | flags) == 0;
}

bool tree_attach(int tree, int folder, const char *path)
{
    return tree_move(tree, folder, path, 0);
}

bool tree_pin(int folder, const char *path, unsigned attributes)
{
    AUTO(drop_fd) int tree = tree_copy(folder, path, AT_SYMLINK_NOFOLLOW, attributes);
    return tree >= 0 && tree_attach(tree, folder, path);
}
