#include "cli/doctor/profile.h"

#include <errno.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "cli/places.h"

#define PROFILES "/etc/apparmor.d"
#define PARSER "/sbin/apparmor_parser"
#define PACKAGED_PROGRAM "/usr/bin/postern"
#define PACKAGED_HEAD "profile postern \"" PACKAGED_PROGRAM "\""

__asm__(".pushsection .rodata\n"
        "packaged_profile: .incbin \"packaging/apparmor/postern\"\n"
        ".byte 0\n"
        ".popsection");
extern const char packaged_profile[] __attribute__((visibility("hidden")));

/* Of the profile and of its file. Each path has its own, so that one fix never undoes another. */
static char *name_for(const char *program)
{
    if (strcmp(program, PACKAGED_PROGRAM) == 0)
        return must_copy("postern");
    AUTO(drop_memory) char *unique = places_name_for(program);
    return must_format("postern%s", strrchr(unique, '-'));
}

bool profile_is_attached(const struct host_facts *facts)
{
    if (facts->program[0] == '\0')
        return false;
    AUTO(drop_memory) char *name = name_for(facts->program);
    struct slice label = slice_of(facts->apparmor);
    return slice_equal(slice_split(&label, ' '), slice_of(name));
}

/* AppArmor reads a path as a pattern, even in quotes. These bytes stand for themselves there. */
static bool check_literal(const char *program, struct error *err)
{
    if (program[0] == '\0')
        return error_set(err, ERR_SYSTEM, "cannot find this program's path in /proc/self/exe");
    for (const char *at = program; *at != '\0'; at++) {
        uint8_t byte = ascii_lower((uint8_t)*at);
        if (!(byte >= 'a' && byte <= 'z') && !(byte >= '0' && byte <= '9') && byte < 0x80 &&
            !slice_has(SLICE(" '()+,-./:=@_~"), byte))
            return error_set(err, ERR_SYSTEM,
                             "will not write a profile for %s: AppArmor could read its '%c' as "
                             "more than a character; copy the program to /usr/local/bin, and run "
                             "that copy",
                             program, *at);
    }
    return true;
}

static bool write_profile(const char *file, const char *name, const char *program,
                          struct error *err)
{
    const char *head = strstr(packaged_profile, PACKAGED_HEAD);
    CHECK(head != NULL);
    AUTO(drop_memory)
    char *text = must_format("%.*sprofile %s \"%s\"%s", (int)(head - packaged_profile),
                             packaged_profile, name, program, head + strlen(PACKAGED_HEAD));
    return file_replace(file, slice_of(text), 0644, err);
}

/* As root, so neither the caller's PATH nor the rest of its environment has a say. */
static bool load(char *file, struct error *err)
{
    char *const arguments[] = { PARSER, "--replace", file, NULL }, *const environment[] = { NULL };
    pid_t parser;
    int how = 0;
    errno = posix_spawn(&parser, PARSER, NULL, NULL, arguments, environment);
    if (errno != 0 || TEMP_FAILURE_RETRY(waitpid(parser, &how, 0)) < 0)
        return error_system(err, "cannot run " PARSER ", which the package apparmor has");
    return how == 0 ||
           error_set(err, ERR_SYSTEM, PARSER " did not load %s, so nothing has changed", file);
}

/* Whether anyone but root can put another program at this path. */
static bool can_be_replaced(const char *program)
{
    AUTO(drop_memory) char *path = must_copy(program);
    for (char *slash; (slash = strrchr(path, '/')) != NULL; *slash = '\0') {
        struct stat status;
        if (stat(path, &status) != 0 || status.st_uid != 0)
            return true;
        bool is_sticky = S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX) != 0;
        if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0 && !is_sticky)
            return true;
    }
    return false;
}

bool profile_install(const char *program, struct strings *account, struct error *err)
{
    if (!check_literal(program, err))
        return false;
    AUTO(drop_memory) char *name = name_for(program);
    AUTO(drop_memory) char *file = must_format(PROFILES "/%s", name);
    bool is_new = access(file, F_OK) != 0; /* an old one may hold an administrator's changes */
    if (is_new && !write_profile(file, name, program, err))
        return false;
    if (!load(file, err)) {
        if (is_new)
            unlink(file);
        return false;
    }
    strings_take(account,
                 must_format("%s %s, which lets %s make user namespaces.",
                             is_new ? "Wrote and loaded" : "Loaded the existing", file, program));
    strings_take(account, must_format("To undo it: sudo apparmor_parser --remove %s && sudo rm %s",
                                      file, file));
    if (can_be_replaced(program))
        strings_add(account, "Warning: a user other than root can put any program at that path, "
                             "and so make user namespaces with it. On a shared machine, install "
                             "Postern in /usr/local/bin and fix that copy instead.");
    return true;
}
