#include "sandbox-lite/home/known_tools.h"

#include <stddef.h>

const struct tool tool_trees[] = {
    { "NVM_DIR", ".nvm", "{nvm.sh,nvm-exec,bash_completion,versions/*/*}" },
    { "FNM_DIR", ".fnm", "{node-versions/*,aliases/*}" },
    { "VOLTA_HOME", ".volta", "{bin,tools/image,tools/user,tools/shared}" },
    { "PYENV_ROOT", ".pyenv", "{bin,libexec,plugins,pyenv.d,versions}" },
    { "RBENV_ROOT", ".rbenv", "{bin,libexec,plugins,rbenv.d,versions}" },
    { "ASDF_DATA_DIR", ".asdf", "{asdf.sh,bin,lib,installs,plugins}" },
    { "RUSTUP_HOME", ".rustup", "toolchains/*" },
    { "SDKMAN_DIR", ".sdkman", "{bin,candidates,contrib,etc,libexec,src}" },
    { "XDG_DATA_HOME", ".local/share",
      "{fnm/{node-versions,aliases}/*,mise/{installs,plugins},uv/python/*,pipx/shared,"
      "pnpm/global,claude/versions,cursor-agent/versions,nvim/{lazy,site}}" },
    { NULL, ".local/pipx", "shared" },
    { NULL, ".nix-profile", "" },
    { NULL, "sdk", "go*" },
    { NULL, "miniconda3", CONDA_PARTS },
    { NULL, "miniforge3", CONDA_PARTS },
    { NULL, "anaconda3", CONDA_PARTS },
    { NULL, ".conda", "envs/*" },
    { "MAMBA_ROOT_PREFIX", "micromamba", "envs/*" },
    { NULL, ".vim", "{after,autoload,bundle,colors,ftplugin,pack,plugged,syntax}" },
    { NULL, ".tmux", "plugins" },
    { 0 },
};

const struct tool tool_bins[] = {
    { NULL, ".local", "bin" },
    { "CARGO_HOME", ".cargo", "bin" },
    { "GOPATH", "go", "bin" },
    { "BUN_INSTALL", ".bun", "bin" },
    { "DENO_INSTALL", ".deno", "bin" },
    { "PYENV_ROOT", ".pyenv", "shims" },
    { "RBENV_ROOT", ".rbenv", "shims" },
    { "ASDF_DATA_DIR", ".asdf", "shims" },
    { "XDG_DATA_HOME", ".local/share", "mise/shims" },
    { "XDG_DATA_HOME", ".local/share", "pnpm" },
    { 0 },
};
