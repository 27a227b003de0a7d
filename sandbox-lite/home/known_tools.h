/* known_tools.h - where tools keep their programs, and where they keep their tokens. */
#pragma once

/* Not its .condarc, which may hold a token. */
#define CONDA_PARTS "{bin,condabin,conda-meta,envs,etc,include,lib,libexec,share,shell,ssl,x86_64*}"

/* `parts` is a glob(3) pattern below the place that scene_locate() gives. Lists end with zeros. */
struct tool {
    const char *variable, *usual, *parts;
};

/* Shown read-only. Where each version is a part of its own, the sandbox can add more. */
extern const struct tool tool_trees[];

/* Folders of programs that installers write to. Each `parts` is a plain name. */
extern const struct tool tool_bins[];
