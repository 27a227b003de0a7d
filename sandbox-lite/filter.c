#include "sandbox-lite/filter.h"

#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "sandbox-lite/blocker.h"

/* Debuggers need ptrace, process_vm_readv, process_vm_writev and personality, so those pass. */
static const int refused[] = {
    /* Other namespaces, and changes to the mounts. */
    SCMP_SYS(setns), SCMP_SYS(mount), SCMP_SYS(umount), SCMP_SYS(umount2), SCMP_SYS(pivot_root),
    SCMP_SYS(chroot), SCMP_SYS(open_by_handle_at),
    /* Keyrings, which no namespace separates. */
    SCMP_SYS(keyctl), SCMP_SYS(add_key), SCMP_SYS(request_key),
    /* The usual tools of kernel exploits. */
    SCMP_SYS(bpf), SCMP_SYS(perf_event_open), SCMP_SYS(userfaultfd),
    /* Running the machine. */
    SCMP_SYS(init_module), SCMP_SYS(finit_module), SCMP_SYS(delete_module), SCMP_SYS(kexec_load),
    SCMP_SYS(kexec_file_load), SCMP_SYS(reboot), SCMP_SYS(swapon), SCMP_SYS(swapoff),
    SCMP_SYS(syslog), SCMP_SYS(acct), SCMP_SYS(sethostname), SCMP_SYS(setdomainname),
    SCMP_SYS(ioperm), SCMP_SYS(iopl)
};

/* These answer as an older kernel would, so that programs fall back to calls that are checked. */
static const int absent[] = {
    /* A filter sees neither clone3's flags nor a ring's operations. */
    SCMP_SYS(clone3), SCMP_SYS(io_uring_setup), SCMP_SYS(io_uring_enter),
    SCMP_SYS(io_uring_register),
    /* The newer mount calls. */
    SCMP_SYS(open_tree), SCMP_SYS(move_mount), SCMP_SYS(fsopen), SCMP_SYS(fsconfig),
    SCMP_SYS(fsmount), SCMP_SYS(fspick), SCMP_SYS(mount_setattr)
};

/* The kernel ignores the upper half of an int argument, so the comparison must too. */
#define INT_BITS 0xffffffffu

static const struct {
    int call;
    unsigned argument;
    uint32_t mask, value;
    int answer;
} refused_uses[] = {
    /* A new user namespace has every capability again; the other kinds need one. */
    { SCMP_SYS(unshare), 0, CLONE_NEWUSER, CLONE_NEWUSER, EPERM },
    { SCMP_SYS(clone), 0, CLONE_NEWUSER, CLONE_NEWUSER, EPERM },
    /* Typing into the user's terminal. */
    { SCMP_SYS(ioctl), 1, INT_BITS, TIOCSTI, EPERM },
    { SCMP_SYS(ioctl), 1, INT_BITS, TIOCLINUX, EPERM },
    /* VSOCK reaches a hypervisor from any network namespace. */
    { SCMP_SYS(socket), 0, INT_BITS, AF_VSOCK, EAFNOSUPPORT },
    { SCMP_SYS(socket), 0, INT_BITS, AF_BLUETOOTH, EAFNOSUPPORT },
    { SCMP_SYS(socket), 0, INT_BITS, AF_PACKET, EAFNOSUPPORT },
    { SCMP_SYS(socket), 0, INT_BITS, AF_ALG, EAFNOSUPPORT },
};

/* What a kernel may run beside its own. A call through an ABI that is not listed kills. */
static const struct {
    uint32_t native, other;
} abis[] = {
    { SCMP_ARCH_X86_64, SCMP_ARCH_X86 },
    { SCMP_ARCH_X86_64, SCMP_ARCH_X32 },
    { SCMP_ARCH_AARCH64, SCMP_ARCH_ARM },
};

/* Like libseccomp's own functions, returns 0 or a negative errno. */
static int add_rules(scmp_filter_ctx filter)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < COUNT(abis); i++)
        if (abis[i].native == seccomp_arch_native())
            result = seccomp_arch_add(filter, abis[i].other);
    for (size_t i = 0; result == 0 && i < COUNT(refused); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), refused[i], 0);
    for (size_t i = 0; result == 0 && i < COUNT(absent); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), absent[i], 0);
    for (size_t i = 0; result == 0 && i < COUNT(refused_uses); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(refused_uses[i].answer),
                                  refused_uses[i].call, 1,
                                  SCMP_CMP(refused_uses[i].argument, SCMP_CMP_MASKED_EQ,
                                           refused_uses[i].mask, refused_uses[i].value));
    return result;
}

bool filter_load(struct error *err)
{
    scmp_filter_ctx filter = must_have(seccomp_init(SCMP_ACT_ALLOW));
    int result = seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
    /* A search tree loads in half the time of a list. Earlier versions have bugs in building it. */
    if (result == 0 && (SCMP_VER_MINOR > 5 || SCMP_VER_MICRO >= 4))
        result = seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2);
    if (result == 0)
        result = add_rules(filter);
    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    errno = -result;
    return result == 0 || blocker_explain(STAGE_SECCOMP, err);
}
