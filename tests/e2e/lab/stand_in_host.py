"""Usage: unshare --map-root-user --mount python3 stand_in_host.py SETTINGS COMMAND...

Runs a command on a made-up host: a root of its own, in namespaces of its own. SETTINGS is JSON:

    root_at   an empty folder, to build the root on
    shared    a folder to keep at its path
    files     {path: text}; one that starts with #! can be run
    binds     {path: source}
    masks     folders of /proc to cover
    frozen    folders of /proc to make read-only
    sysctls   {name: text}, as stand-ins in /proc/sys/kernel
    limits    {name: number}, for the real files of /proc/sys/user, in the last user namespace
    root      stay root, rather than become an ordinary user
    depth     how many user namespaces to enter; 0 enters as many as the kernel allows
    chroot    "folder" or "mount"
    refuse    {system call: errno}; clone only with CLONE_NEWUSER, prctl only to load a filter
"""

import ctypes
import errno
import json
import os
import sys
from pathlib import Path

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC, MNT_DETACH = 1, 0x20, 0x1000, 0x4000, 2
SCMP_ACT_ALLOW, SCMP_ACT_ERRNO, SCMP_CMP_MASKED_EQ = 0x7fff0000, 0x50000, 7
PR_SET_SECCOMP = 22
SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/dev", "/proc", "/sys", "/etc/ssl", "/etc/passwd")

libc = ctypes.CDLL(None, use_errno=True)
seccomp = ctypes.CDLL("libseccomp.so.2")


class Comparison(ctypes.Structure):
    _fields_ = [("argument", ctypes.c_uint), ("operator", ctypes.c_int),
                ("mask", ctypes.c_uint64), ("value", ctypes.c_uint64)]


def call(name, *arguments):
    words = [os.fsencode(each) if isinstance(each, (str, Path)) else each for each in arguments]
    if getattr(libc, name)(*words) != 0:
        raise OSError(ctypes.get_errno(), f"{name}{arguments}")


def bind(source, target, flags=MS_REC):
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists():
        target.mkdir() if os.path.isdir(source) else target.touch()
    call("mount", source, target, None, MS_BIND | flags, None)


def furnish(root, settings):
    def inside(path):
        return root / str(path).lstrip("/")

    for path in filter(os.path.exists, SYSTEM):
        bind(path, inside(path))
    bind(settings["shared"], inside(settings["shared"]), flags=0)
    for path, source in settings.get("binds", {}).items():
        bind(source, inside(path))
    for path, text in settings.get("files", {}).items():
        inside(path).parent.mkdir(parents=True, exist_ok=True)
        inside(path).write_text(text)
        inside(path).chmod(0o755 if text.startswith("#!") else 0o644)


def cover_proc(settings):
    for path in settings.get("masks", []):
        call("mount", "tmpfs", path, "tmpfs", 0, None)
    if "sysctls" in settings:
        bind("/proc", Path("/whole-proc"))  # so that the stand-ins do not count as a mask
        call("mount", "tmpfs", "/proc/sys/kernel", "tmpfs", 0, None)
        for name, text in settings["sysctls"].items():
            Path("/proc/sys/kernel", name).write_text(f"{text}\n")


def enter_user_namespace(inner):
    uid, gid = os.geteuid(), os.getegid()
    call("unshare", CLONE_NEWUSER | CLONE_NEWNS)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{inner} {uid} 1")
    Path("/proc/self/gid_map").write_text(f"{inner} {gid} 1")


def refuse(calls):
    seccomp.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(seccomp.seccomp_init(SCMP_ACT_ALLOW))
    only = {"clone": Comparison(0, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER),
            "prctl": Comparison(0, SCMP_CMP_MASKED_EQ, 0xffffffff, PR_SET_SECCOMP)}
    for name, answer in calls.items():
        number = seccomp.seccomp_syscall_resolve_name(name.encode())
        tests = (1, ctypes.byref(only[name])) if name in only else (0, None)
        assert seccomp.seccomp_rule_add_array(context, SCMP_ACT_ERRNO | answer, number, *tests) == 0
    assert seccomp.seccomp_load(context) == 0


def main(settings, command):
    start, root = os.getcwd(), Path(settings["root_at"])
    call("mount", "tmpfs", root, "tmpfs", 0, "mode=755")
    furnish(root, settings)
    os.chdir(root)
    call("syscall", seccomp.seccomp_syscall_resolve_name(b"pivot_root"), ".", ".")
    call("umount2", ".", MNT_DETACH)
    os.chdir("/")
    if "chroot" in settings:
        furnish(Path("/jail"), settings)
    if settings.get("chroot") == "mount":
        bind("/jail", Path("/jail"))
    cover_proc(settings)
    try:
        for _ in range(settings.get("depth", 1) or 100):
            enter_user_namespace(0 if settings.get("root") else 1000)
    except OSError as error:
        assert error.errno == errno.ENOSPC and settings["depth"] == 0
    for name, number in settings.get("limits", {}).items():
        Path("/proc/sys/user", name).write_text(str(number))
    for path in settings.get("frozen", []):
        bind(path, Path(path))
        kept = os.statvfs(path).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
        call("mount", None, path, None, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, None)
    if "chroot" in settings:
        os.chroot("/jail")
    if "refuse" in settings:
        refuse(settings["refuse"])
    os.chdir(start)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), sys.argv[2:])
