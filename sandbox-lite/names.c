#include "sandbox-lite/names.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "sandbox-lite/addresses.h"

enum { NSSWITCH_MAX = 1024 * 1024 };

void names_add_nsswitch(struct slice original, struct buffer *out)
{
    while (original.len > 0) {
        struct slice line = slice_split(&original, '\n');
        struct slice database = slice_trim(slice_head(line, slice_find(line, ':')));
        if (!slice_equal(database, SLICE("hosts"))) {
            buffer_add(out, line);
            buffer_add_byte(out, '\n');
        }
    }
    buffer_add_text(out, "hosts: files dns\n");
}

/* Optional, because without these files a resolver does what they say anyway. */
static void add_file(struct plan *plan, const char *path, struct slice data)
{
    plan_add(plan, (struct step){ STEP_FILE, path, NULL, STEP_OPTIONAL, 0644, data });
}

bool names_plan(struct plan *plan, struct error *err)
{
    static const char nsswitch[] = "/etc/nsswitch.conf";
    AUTO(buffer_free) struct buffer original = { 0 };
    AUTO(buffer_free) struct buffer changed = { 0 };
    if (access(nsswitch, R_OK) == 0 && !file_read(nsswitch, NSSWITCH_MAX, &original, err))
        return false;
    names_add_nsswitch(buffer_bytes(&original), &changed);
    add_file(plan, nsswitch, buffer_bytes(&changed));

    struct utsname system;
    uname(&system);
    AUTO(drop_memory)
    char *hosts =
        must_format("127.0.0.1 localhost\n::1 localhost\n127.0.1.1 %s\n", system.nodename);
    add_file(plan, "/etc/hosts", slice_of(hosts));

    /* Without a search line, a resolver would append the domain in the host's name. */
    add_file(plan, "/etc/resolv.conf", SLICE("nameserver " LOOPBACK_IPV4 "\nsearch .\n"));
    return true;
}
