#include "sandbox-lite/filter.h"

#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "base/files.h"
#include "base/memory.h"
#include "sandbox-lite/blocker.h"

/* A call is refused if `mask` is 0, or if the masked argument equals `value`. */
struct refusal {
    int call;
    int answer; /* ENOSYS is an older kernel's, and makes programs fall back to a checked call */
    unsigned argument;
    uint32_t mask, value;
};

/* The kernel ignores the upper half of an int argument, so the comparison must too. */
#define INT_BITS 0xffffffffu

/* Debuggers need ptrace, process_vm_readv, process_vm_writev and personality, so those pass. */
static const struct refusal always[] = {
    /* Opening a file without a path to it. */
    { SCMP_SYS(open_by_handle_at), EPERM },
    /* Keyrings, which no namespace separates. */
    { SCMP_SYS(keyctl), EPERM },
    { SCMP_SYS(add_key), EPERM },
    { SCMP_SYS(request_key), EPERM },
    /* The usual tools of kernel exploits. */
    { SCMP_SYS(bpf), EPERM },
    { SCMP_SYS(perf_event_open), EPERM },
    { SCMP_SYS(userfaultfd), EPERM },
    /* Running the machine. */
    { SCMP_SYS(init_module), EPERM },
    { SCMP_SYS(finit_module), EPERM },
    { SCMP_SYS(delete_module), EPERM },
    { SCMP_SYS(kexec_load), EPERM },
    { SCMP_SYS(kexec_file_load), EPERM },
    { SCMP_SYS(reboot), EPERM },
    { SCMP_SYS(swapon), EPERM },
    { SCMP_SYS(swapoff), EPERM },
    { SCMP_SYS(syslog), EPERM },
    { SCMP_SYS(acct), EPERM },
    { SCMP_SYS(ioperm), EPERM },
    { SCMP_SYS(iopl), EPERM },
    /* A filter does not see a ring's operations. */
    { SCMP_SYS(io_uring_setup), ENOSYS },
    { SCMP_SYS(io_uring_enter), ENOSYS },
    { SCMP_SYS(io_uring_register), ENOSYS },
    /* Typing into the user's terminal. */
    { SCMP_SYS(ioctl), EPERM, 1, INT_BITS, TIOCSTI },
    { SCMP_SYS(ioctl), EPERM, 1, INT_BITS, TIOCLINUX },
    /* VSOCK reaches a hypervisor from any network namespace. */
    { SCMP_SYS(socket), EAFNOSUPPORT, 0, INT_BITS, AF_VSOCK },
    { SCMP_SYS(socket), EAFNOSUPPORT, 0, INT_BITS, AF_BLUETOOTH },
    { SCMP_SYS(socket), EAFNOSUPPORT, 0, INT_BITS, AF_PACKET },
    { SCMP_SYS(socket), EAFNOSUPPORT, 0, INT_BITS, AF_ALG },
};

static const struct refusal unless_nesting[] = {
    /* A new user namespace has every capability again; the other kinds need one. */
    { SCMP_SYS(unshare), EPERM, 0, CLONE_NEWUSER, CLONE_NEWUSER },
    { SCMP_SYS(clone), EPERM, 0, CLONE_NEWUSER, CLONE_NEWUSER },
    { SCMP_SYS(clone3), ENOSYS }, /* its flags are in memory, which a filter does not see */
    { SCMP_SYS(setns), EPERM },
    /* Furnishing a namespace. */
    { SCMP_SYS(sethostname), EPERM },
    { SCMP_SYS(setdomainname), EPERM },
    { SCMP_SYS(mount), EPERM },
    { SCMP_SYS(umount), EPERM },
    { SCMP_SYS(umount2), EPERM },
    { SCMP_SYS(pivot_root), EPERM },
    { SCMP_SYS(chroot), EPERM },
    { SCMP_SYS(open_tree), ENOSYS },
    { SCMP_SYS(move_mount), ENOSYS },
    { SCMP_SYS(fsopen), ENOSYS },
    { SCMP_SYS(fsconfig), ENOSYS },
    { SCMP_SYS(fsmount), ENOSYS },
    { SCMP_SYS(fspick), ENOSYS },
    { SCMP_SYS(mount_setattr), ENOSYS },
};

/* What a kernel may run beside its own. A call through an ABI that is not listed kills. */
static const struct {
    uint32_t native, other;
} abis[] = {
    { SCMP_ARCH_X86_64, SCMP_ARCH_X86 },
    { SCMP_ARCH_X86_64, SCMP_ARCH_X32 },
    { SCMP_ARCH_AARCH64, SCMP_ARCH_ARM },
};

/* Since Linux 5.1 a new call has one number on all these ABIs. */
enum {
    CALL_OPEN_TREE_ATTR = 467,
    CALL_FIRST_UNKNOWN = 470, /* the one after file_setattr, of Linux 6.17 */
    CALL_FIRST_OF_X32 = 512,  /* its own forms of old calls */
    X32_BIT = 0x40000000,
};

/* libseccomp can refuse only the calls that it has a name for, and a list of refusals would let
 * every future call through. These instructions go before its own, and end by falling into them. */
static void add_prologue(struct buffer *program, bool allows_nesting)
{
    const uint32_t absent = SECCOMP_RET_ERRNO | ENOSYS;
    const struct sock_filter prologue[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, ~(uint32_t)X32_BIT),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CALL_OPEN_TREE_ATTR, allows_nesting ? 3 : 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, CALL_FIRST_UNKNOWN, 0, 2),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, CALL_FIRST_OF_X32, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, absent),
    };
    buffer_add(program, (struct slice){ (const uint8_t *)prologue, sizeof prologue });
}

/* Like libseccomp's own functions, these two return 0 or a negative errno. */
static int add_refusals(scmp_filter_ctx filter, const struct refusal *refusals, size_t count)
{
    int result = 0;
    for (const struct refusal *each = refusals; result == 0 && each < refusals + count; each++)
        result =
            seccomp_rule_add(filter, SCMP_ACT_ERRNO(each->answer), each->call, each->mask != 0,
                             SCMP_CMP(each->argument, SCMP_CMP_MASKED_EQ, each->mask, each->value));
    return result;
}

static int compile(int file, bool allows_nesting)
{
    scmp_filter_ctx filter = must_have(seccomp_init(SCMP_ACT_ALLOW));
    int result = seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
    /* A search tree loads in half the time of a list. Earlier versions have bugs in building it. */
    if (result == 0 && (SCMP_VER_MINOR > 5 || SCMP_VER_MICRO >= 4))
        result = seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2);
    for (size_t i = 0; result == 0 && i < COUNT(abis); i++)
        if (abis[i].native == seccomp_arch_native())
            result = seccomp_arch_add(filter, abis[i].other);
    if (result == 0)
        result = add_refusals(filter, always, COUNT(always));
    if (result == 0 && !allows_nesting)
        result = add_refusals(filter, unless_nesting, COUNT(unless_nesting));
    if (result == 0)
        result = seccomp_export_bpf(filter, file);
    seccomp_release(filter);
    return result;
}

bool filter_load_program(struct slice program)
{
    struct sock_fprog header = { (unsigned short)(program.len / sizeof(struct sock_filter)),
                                 (struct sock_filter *)program.ptr };
    return prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &header) == 0;
}

bool filter_compile(bool allows_nesting, struct buffer *program, struct error *err)
{
    AUTO(drop_fd) int file = memfd_create("filter", MFD_CLOEXEC);
    if (file < 0)
        return error_system(err, "cannot compile the seccomp filter");
    add_prologue(program, allows_nesting);
    errno = -compile(file, allows_nesting);
    return (errno == 0 && lseek(file, 0, SEEK_SET) == 0 &&
            fd_read_all(file, BPF_MAXINSNS * sizeof(struct sock_filter), program)) ||
           blocker_explain(STAGE_SECCOMP, err);
}
