/* repository.h - finds a work tree's git folders (gitrepository-layout(5)), and judges whether they
 * are its own. A sandbox may have written the .git that leads to them. */
#pragma once

#include "base/strings.h"
#include "sandbox-lite/git/config.h"
#include "sandbox-lite/git/index.h"

/* All paths are free of links. */
struct repository {
    char *work_tree;
    char *folder; /* with its HEAD and index; NULL if .git leads nowhere */
    char *common; /* with the objects, hooks and config: the same, but for a linked worktree */
};

void repository_find(const char *work_tree, struct repository *out);
void repository_free(struct repository *repository);

/* What a .git file names, as it is written, or NULL. */
char *repository_pointer(const char *work_tree);

/* Whether its folders lie outside the work tree and name it as theirs. Nothing that can write only
 * the work tree can bring that about. */
bool repository_points_back(const struct repository *repository);

/* Whether git would take this for a common folder, and not look elsewhere. */
bool repository_is_whole(const char *common);
bool repository_has_head(const char *folder);

/* The work tree that a git folder names as its own, or NULL if none exists. */
char *repository_work_tree_of(const char *folder);

/* The common folder, if `folder` stands where a linked worktree's does, or NULL. */
char *repository_common_of(const char *folder);

/* A file that cannot be read leaves *out empty, and errno set. */
bool repository_read_config(const char *folder, const char *name, struct config *out);

/* A missing index is an empty one. */
MUST_USE bool repository_read_index(const struct repository *repository, struct git_index *out);

/* Adds the submodules' work trees that exist. Fails if it may have missed one. */
bool repository_list_gitlinks(const struct repository *repository, struct strings *out);
