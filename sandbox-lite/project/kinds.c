#include "sandbox-lite/project/kinds.h"

#include <dirent.h>
#include <strings.h>

/* A rule for a folder holds for all below it. Letter case is ignored, as some file systems do. */
static const struct rule {
    enum kind kind;
    const char *name;   /* in lower case; a leading star stands for any start */
    const char *folder; /* that must hold it, if any */
} rules[] = {
    { KIND_STARTUP, ".envrc" },
    { KIND_STARTUP, ".envrc.local" },
    { KIND_STARTUP, ".autoenv.zsh" },
    { KIND_STARTUP, "mise.toml" },
    { KIND_STARTUP, "mise.local.toml" },
    { KIND_STARTUP, ".mise.toml" },
    { KIND_STARTUP, ".mise.local.toml" },
    { KIND_STARTUP, ".rtx.toml" },
    { KIND_STARTUP, "config.toml", ".mise" },
    { KIND_STARTUP, "config.toml", "mise" },
    { KIND_STARTUP, "tasks.json", ".vscode" },
    { KIND_STARTUP, "settings.json", ".vscode" },
    { KIND_STARTUP, "launch.json", ".vscode" },
    { KIND_STARTUP, "mcp.json", ".vscode" },
    { KIND_STARTUP, "*.code-workspace" },
    { KIND_STARTUP, "runconfigurations", ".idea" },
    { KIND_STARTUP, "workspace.xml", ".idea" },
    { KIND_STARTUP, "startup.xml", ".idea" },
    { KIND_STARTUP, "watchertasks.xml", ".idea" },
    { KIND_STARTUP, "*.run.xml" },
    { KIND_STARTUP, "settings.json", ".zed" },
    { KIND_STARTUP, "tasks.json", ".zed" },
    { KIND_STARTUP, ".exrc" },
    { KIND_STARTUP, ".nvimrc" },
    { KIND_STARTUP, ".nvim.lua" },
    { KIND_STARTUP, ".lazy.lua" },
    { KIND_STARTUP, ".dir-locals.el" },
    { KIND_STARTUP, ".devcontainer" },
    { KIND_STARTUP, ".devcontainer.json" },
    { KIND_STARTUP, "settings.json", ".claude" },
    { KIND_STARTUP, "settings.local.json", ".claude" },
    { KIND_STARTUP, "hooks", ".claude" },
    { KIND_STARTUP, "commands", ".claude" },
    { KIND_STARTUP, "agents", ".claude" },
    { KIND_STARTUP, "skills", ".claude" },
    { KIND_STARTUP, ".mcp.json" },
    { KIND_STARTUP, "mcp.json", ".cursor" },
    { KIND_STARTUP, "hooks.json", ".cursor" },
    { KIND_STARTUP, "hooks", ".cursor" },
    { KIND_STARTUP, "cli.json", ".cursor" },
    { KIND_STARTUP, "environment.json", ".cursor" },
    { KIND_STARTUP, "config.toml", ".codex" },
    { KIND_STARTUP, "hooks.json", ".codex" },
    { KIND_STARTUP, "rules", ".codex" },
    { KIND_STARTUP, "settings.json", ".gemini" },
    { KIND_STARTUP, "commands", ".gemini" },
    { KIND_STARTUP, "hooks", ".gemini" },
    { KIND_STARTUP, "opencode.json" },
    { KIND_STARTUP, "opencode.jsonc" },
    { KIND_STARTUP, "plugin", ".opencode" },
    { KIND_STARTUP, "plugins", ".opencode" },
    { KIND_STARTUP, "tool", ".opencode" },
    { KIND_STARTUP, "tools", ".opencode" },
    { KIND_STARTUP, ".aider.conf.yml" },
    { KIND_STARTUP, ".husky" },
    { KIND_STARTUP, ".pre-commit-config.yaml" },
    { KIND_STARTUP, ".lefthook" },
    { KIND_STARTUP, "*lefthook.yml" },
    { KIND_STARTUP, "*lefthook.yaml" },
    { KIND_STARTUP, "*lefthook.toml" },
    { KIND_STARTUP, "*lefthook.json" },
    { KIND_STARTUP, "*lefthook-local.yml" },
    { KIND_STARTUP, "*lefthook-local.yaml" },
    { KIND_STARTUP, "postern.yaml" },

    { KIND_CI, "workflows", ".github" },
    { KIND_CI, "actions", ".github" },
    { KIND_CI, "workflows", ".gitea" },
    { KIND_CI, "workflows", ".forgejo" },
    { KIND_CI, "*.gitlab-ci.yml" },
    { KIND_CI, "ci", ".gitlab" },
    { KIND_CI, ".circleci" },
    { KIND_CI, ".buildkite" },
    { KIND_CI, ".woodpecker" },
    { KIND_CI, ".woodpecker.yml" },
    { KIND_CI, ".drone.yml" },
    { KIND_CI, ".travis.yml" },
    { KIND_CI, "jenkinsfile" },
    { KIND_CI, "azure-pipelines.yml" },
    { KIND_CI, "bitbucket-pipelines.yml" },
    { KIND_CI, "cloudbuild.yaml" },

    { KIND_PACKAGE, "package.json" },
    { KIND_REPOSITORY, ".git" },

    { KIND_TAG, "cachedir.tag" },
    { KIND_TAG, "pyvenv.cfg" },
    { KIND_TAG, "cmakecache.txt" },
    { KIND_GENERATED, "target" },
    { KIND_GENERATED, "build" },
    { KIND_GENERATED, "dist" },
    { KIND_GENERATED, "vendor" },
    { KIND_GENERATED, ".next" },
    { KIND_GENERATED, ".nuxt" },
    { KIND_GENERATED, ".gradle" },
    { KIND_GENERATED, ".terraform" },
    { KIND_GENERATED, ".direnv" },
    { KIND_GENERATED, ".tox" },
    { KIND_GENERATED, ".cache" },
    { KIND_IGNORED, "node_modules" },
    { KIND_IGNORED, "bower_components" },
    { KIND_IGNORED, "site-packages" },
    { KIND_IGNORED, "__pycache__" },
    { KIND_IGNORED, ".pnpm-store" },
    { KIND_IGNORED, ".hg" },
    { KIND_IGNORED, ".svn" },
};

/* Any of these words in its name says that a .env file is there to be copied, or is source code. */
static const char *const harmless_words[] = {
    "example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults",
    "schema",  "md",       "js",     "mjs",      "cjs",  "ts",  "py",
};

static bool ends_with(struct slice name, const char *end)
{
    struct slice tail = slice_of(end);
    return name.len >= tail.len && slice_equal_folded(slice_skip(name, name.len - tail.len), tail);
}

static bool is_env_file(struct slice name)
{
    bool starts_so = slice_equal_folded(slice_head(name, 4), SLICE(".env")) &&
                     (name.len == 4 || slice_has(SLICE(".-_"), name.ptr[4]));
    if (!starts_so && !ends_with(name, ".env"))
        return false;
    for (size_t start = 0, end = 0; end <= name.len; end++) {
        if (end < name.len && !slice_has(SLICE(".-_"), name.ptr[end]))
            continue;
        struct slice word = slice_skip(slice_head(name, end), start);
        for (size_t i = 0; i < COUNT(harmless_words); i++)
            if (slice_equal_folded(word, slice_of(harmless_words[i])))
                return false;
        start = end + 1;
    }
    return true;
}

static bool fits(const struct rule *rule, const char *folder, const char *name, unsigned char type)
{
    /* A link in the folder's place could lead to such a file. */
    if (type == DT_LNK && rule->folder != NULL && strcasecmp(name, rule->folder) == 0)
        return true;
    bool is_named = rule->name[0] == '*' ? ends_with(slice_of(name), rule->name + 1)
                                         : ascii_lower((uint8_t)name[0]) == rule->name[0] &&
                                               strcasecmp(name, rule->name) == 0;
    if (!is_named || (rule->folder != NULL && strcasecmp(folder, rule->folder) != 0))
        return false;
    if (rule->kind == KIND_TAG || rule->kind == KIND_PACKAGE)
        return type != DT_DIR;
    return type == DT_DIR || (rule->kind != KIND_GENERATED && rule->kind != KIND_IGNORED);
}

enum kind kind_of(const char *folder, const char *name, unsigned char type)
{
    for (size_t i = 0; i < COUNT(rules); i++)
        if (fits(&rules[i], folder, name, type))
            return rules[i].kind;
    return (type == DT_REG || type == DT_LNK) && is_env_file(slice_of(name)) ? KIND_ENV
                                                                             : KIND_PLAIN;
}

void kinds_describe(struct buffer *out)
{
    for (size_t i = 0; i < COUNT(rules); i++) {
        buffer_add_byte(out, (uint8_t)rules[i].kind);
        buffer_add(out, slice_of(rules[i].folder));
        buffer_add_text(out, rules[i].name);
    }
    for (size_t i = 0; i < COUNT(harmless_words); i++)
        buffer_add_text(out, harmless_words[i]);
}
