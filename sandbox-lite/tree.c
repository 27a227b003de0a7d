#include "sandbox-lite/tree.h"

#include <fcntl.h>

#include "base/files.h"

int tree_new(const char *type, const char *const *options, unsigned attributes)
{
    AUTO(drop_fd) int context = fsopen(type, FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, "source", type, 0) != 0)
        return -1;
    for (; options[0] != NULL; options += 2)
        if (fsconfig(context, FSCONFIG_SET_STRING, options[0], options[1], 0) != 0)
            return -1;
    if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, attributes);
}

int tree_copy(int folder, const char *path, unsigned lookup, unsigned attributes)
{
    AUTO(drop_fd)
    int tree = open_tree(folder, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | lookup);
    struct mount_attr change = { .attr_set = attributes };
    if (tree < 0 ||
        mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change) != 0)
        return -1;
    return take_fd(&tree);
}

bool tree_attach(int tree, int folder, const char *path)
{
    return move_mount(tree, "", folder, path, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

bool tree_pin(int folder, const char *path, unsigned attributes)
{
    AUTO(drop_fd) int tree = tree_copy(folder, path, AT_SYMLINK_NOFOLLOW, attributes);
    return tree >= 0 && tree_attach(tree, folder, path);
}
