/* For SHA256_Init() and its kin, which unlike their successors do not start all of OpenSSL. That
 * takes milliseconds, and would hold up the sandbox. */
#define OPENSSL_API_COMPAT 10101

#include "cli/places.h"

#include <openssl/sha.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"

static const char *find_home(void)
{
    const char *home = getenv("HOME");
    if (home != NULL && home[0] == '/')
        return home;
    const struct passwd *user = getpwuid(getuid());
    return user != NULL && user->pw_dir[0] == '/' ? user->pw_dir : NULL;
}

static char *find_own_folder(const struct places *places, const char *variable, const char *usual)
{
    const char *all = getenv("POSTERN_HOME");
    if (all != NULL && all[0] != '\0')
        return path_expand(all, places->cwd, places->home);
    /* The XDG specification says to ignore a relative path. */
    const char *base = getenv(variable);
    if (base != NULL && base[0] == '/')
        return must_format("%s/postern", base);
    return must_format("%s/%s/postern", places->home, usual);
}

/* Like git, ignores a .git of another user's: anyone can plant one in /tmp. */
static bool is_work_tree(const char *folder, uid_t cwd_owner)
{
    AUTO(drop_memory) char *git = must_format("%s/.git", folder);
    struct stat status;
    return lstat(git, &status) == 0 && (status.st_uid == geteuid() || status.st_uid == cwd_owner);
}

/* A repository of dotfiles in the home does not make the home everyone's project. */
static char *find_project(const char *cwd, const char *home)
{
    AUTO(drop_memory) char *real_home = realpath(home, NULL);
    AUTO(drop_memory) char *folder = must_copy(cwd);
    struct stat status;
    uid_t cwd_owner = stat(cwd, &status) == 0 ? status.st_uid : geteuid();
    while (folder[0] != '\0' && (real_home == NULL || !path_is_within(real_home, folder))) {
        if (is_work_tree(folder, cwd_owner))
            return TAKE(folder);
        *strrchr(folder, '/') = '\0';
    }
    return must_copy(cwd);
}

bool places_find(struct places *out, struct error *err)
{
    const char *home = find_home();
    if (home == NULL)
        return error_set(err, ERR_CONFIG, "cannot find your home; set HOME to its absolute path");
    out->home = must_copy(home);
    out->cwd = getcwd(NULL, 0);
    if (out->cwd == NULL)
        return error_system(err, "cannot find the current folder; change to one that exists");
    out->config = find_own_folder(out, "XDG_CONFIG_HOME", ".config");
    out->state = find_own_folder(out, "XDG_STATE_HOME", ".local/state");
    out->project = find_project(out->cwd, out->home);
    return true;
}

void places_free(struct places *places)
{
    free(places->home);
    free(places->config);
    free(places->state);
    free(places->cwd);
    free(places->project);
    *places = (struct places){ 0 };
}

bool places_make_state(const struct places *places, struct error *err)
{
    struct stat status;
    struct error cause = { 0 };
    if (!folder_make(places->state, &cause))
        return error_set(err, cause.kind,
                         "%s; Postern needs a place for its state, so set POSTERN_HOME to a folder "
                         "that you can write",
                         cause.text);
    if (stat(places->state, &status) != 0)
        return error_system(err, "cannot use %s for Postern's state", places->state);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return error_set(err, ERR_SYSTEM,
                         "%s is not a folder of yours; set POSTERN_HOME to one that is",
                         places->state);
    if ((status.st_mode & 077) != 0 && chmod(places->state, 0700) != 0)
        return error_system(err, "cannot make %s private", places->state);
    return true;
}

char *places_audit_log(const struct places *places)
{
    return must_format("%s/audit.db", places->state);
}

/* The folder's name is for people. The hash tells projects apart, and must be one that an agent
 * cannot match by choosing a folder's name. */
char *places_name_for(const char *project)
{
    enum { NAME_SHOWN = 40, HASH_SHOWN = 16 };
    uint8_t hash[SHA256_DIGEST_LENGTH];
    SHA256_CTX state;
    CHECK(SHA256_Init(&state) && SHA256_Update(&state, project, strlen(project)) &&
          SHA256_Final(hash, &state));
    AUTO(buffer_free) struct buffer name = { 0 };
    struct slice folder = slice_head(slice_of(strrchr(project, '/') + 1), NAME_SHOWN);
    for (size_t i = 0; i < folder.len; i++) {
        uint8_t byte = ascii_lower(folder.ptr[i]);
        bool is_plain = (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') || byte == '-';
        buffer_add_byte(&name, is_plain ? byte : '_');
    }
    buffer_add_byte(&name, '-');
    for (size_t i = 0; i < HASH_SHOWN; i++)
        buffer_format(&name, "%02x", hash[i]);
    return must_copy(buffer_text(&name));
}
