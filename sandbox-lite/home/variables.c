#include "sandbox-lite/home/variables.h"

#include "base/memory.h"

/* Where each goes, below the home, if it names a place that is absent or read-only inside. */
static const struct {
    const char *variable, *usual;
} movable[] = {
    { "XDG_CONFIG_HOME", ".config" },
    { "XDG_CACHE_HOME", ".cache" },
    { "XDG_DATA_HOME", ".local/share" },
    { "XDG_STATE_HOME", ".local/state" },
    { "GIT_CONFIG_GLOBAL", ".gitconfig" },
    { "NPM_CONFIG_USERCONFIG", ".npmrc" },
    { "NPM_CONFIG_CACHE", ".npm" },
    { "npm_config_cache", ".npm" },
    { "PIP_CACHE_DIR", ".cache/pip" },
    { "UV_CACHE_DIR", ".cache/uv" },
    { "CCACHE_DIR", ".cache/ccache" },
    { "GRADLE_USER_HOME", ".gradle" },
    { "CARGO_HOME", ".cargo" },
    { "GOPATH", "go" },
    { "GOBIN", "go/bin" },
    { "GOCACHE", ".cache/go-build" },
    { "GOMODCACHE", "go/pkg/mod" },
};

/* Where pip, cargo and go install programs. */
static const char *const install_folders[] = { ".local/bin", ".cargo/bin", "go/bin" };

static char *in_home(const struct scene *scene, const char *below)
{
    const char *home = scene->inner_home == scene->real_home ? scene->home : scene->inner_home;
    return must_format("%s/%s", home, below);
}

static void set_in_home(struct scene *scene, const char *variable, const char *below)
{
    AUTO(drop_memory) char *path = in_home(scene, below);
    scene_set(scene, variable, path);
}

static bool can_stay(const struct scene *scene, const char *value)
{
    if (value == NULL || value[0] != '/')
        return true;
    AUTO(drop_memory) char *tidy = path_tidy(value);
    return scene_is_writable(scene, tidy) ||
           (scene_below_home(scene, tidy) != NULL && scene->inner_home == scene->real_home);
}

/* npm's folder goes before the host's, so that an upgrade wins, but after the project's own. */
static void set_path(struct scene *scene)
{
    const char *given = getenv("PATH");
    if (given == NULL)
        given = "/usr/local/bin:/usr/bin:/bin";
    const char *after = given;
    for (const char *colon; (colon = strchr(after, ':')) != NULL; after = colon + 1) {
        AUTO(drop_memory) char *entry = must_format("%.*s", (int)(colon - after), after);
        if (entry[0] == '/' && !scene_is_writable(scene, entry))
            break;
    }
    AUTO(drop_memory) char *npm = in_home(scene, NPM_PREFIX "/bin");
    AUTO(buffer_free) struct buffer path = { 0 };
    buffer_format(&path, "%.*s%s:%s", (int)(after - given), given, npm, after);

    AUTO(drop_memory) char *entries = must_format(":%s:", given);
    for (size_t i = 0; i < COUNT(install_folders); i++) {
        AUTO(drop_memory) char *folder = in_home(scene, install_folders[i]);
        AUTO(drop_memory) char *entry = must_format(":%s:", folder);
        if (strstr(entries, entry) == NULL)
            buffer_format(&path, ":%s", folder);
    }
    scene_set(scene, "PATH", buffer_text(&path));
    scene_set(scene, "POSTERN_PATH", buffer_text(&path)); /* for ~/.profile */
}

void variables_set(struct scene *scene)
{
    for (size_t i = 0; i < COUNT(movable); i++)
        if (!can_stay(scene, getenv(movable[i].variable)))
            set_in_home(scene, movable[i].variable, movable[i].usual);

    static const char *const prefixes[] = { "NPM_CONFIG_PREFIX", "npm_config_prefix" };
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (getenv(prefixes[i]) != NULL && !scene_is_writable(scene, getenv(prefixes[i])))
            set_in_home(scene, prefixes[i], NPM_PREFIX);
    set_in_home(scene, "NPM_CONFIG_GLOBALCONFIG", NPM_GLOBAL_CONFIG);
    if (getenv("npm_config_globalconfig") != NULL)
        set_in_home(scene, "npm_config_globalconfig", NPM_GLOBAL_CONFIG);
    set_path(scene);
}
