"""--nested: sandboxes inside the sandbox work, and cannot undo it."""

import os
import shutil

import pytest

from lab.postern import USERS

pytestmark = pytest.mark.parametrize("user", USERS)

BWRAP = ["bwrap", "--unshare-all", "--hostname", "inner", "--ro-bind", "/", "/", "--dev", "/dev"]


@pytest.fixture
def is_hosts_root(postern):
    return postern.uid == os.stat("/proc").st_uid


def test_namespaces_are_refused_without_it(postern):
    assert "not permitted" in postern("run", "unshare", "-r", "true", status=1).stderr
    assert "namespace" in postern("run", *BWRAP, "true", status=1).stderr


def test_bwrap_works(postern):
    assert postern("run", "--nested", *BWRAP, "uname", "-n").stdout == "inner\n"


def test_a_fresh_proc_is_for_all_but_the_hosts_root(postern, is_hosts_root):
    done = postern("run", "--nested", *BWRAP, "--proc", "/proc", "readlink", "/proc/self",
                   status=1 if is_hosts_root else 0)
    assert "mount proc" in done.stderr if is_hosts_root else done.stdout == "2\n"


def test_the_kernels_settings_stay_closed(postern):
    script = "mount -t proc proc /proc; umount -l /proc/sys; test -w /proc/sys/kernel/core_pattern"
    postern("run", "--nested", "unshare", "-rmpf", "sh", "-c", script, status=1)


def test_the_command_has_no_capability_but_roots_to_map_itself(postern, user):
    shown = postern("run", "--nested", "grep", "CapPrm", "/proc/self/status").stdout
    assert int(shown.split()[1], 16) == (1 << 31 if user == "root" else 0)


def test_covers_cannot_be_shed(postern):
    secret = postern.write("keys/token", "made-up-secret", 0o600)
    policy = postern.write("rules/policy.json", '{"credentials": {"a": {"from": {"file": "%s"}, '
                           '"endpoints": ["a.test"]}}}' % secret)
    before = policy.read_text()
    script = f"""mkdir /tmp/copy; mount -t tmpfs none /tmp/copy && echo mounted
        umount {secret} || umount -l {secret} || mount --move {secret} /etc/hosts || echo held
        mount --bind keys /tmp/copy; cat {secret} /tmp/copy/token
        mount -o remount,bind,rw {policy} || umount -l {policy} || echo held
        mount -o remount,bind,rw /usr || echo held
        echo changed > {policy} || echo held"""
    done = postern("run", "--nested", "--policy", policy, "unshare", "-rm", "sh", "-c", script)
    assert done.stdout.split() == ["mounted"] + ["held"] * 4
    assert policy.read_text() == before


@pytest.mark.parametrize("options", [[], ["--nested"]])
def test_a_second_postern_captures_too(postern, origins, is_hosts_root, options):
    origins.http("site.test")
    shutil.copy(postern.binary, postern.project / "postern")
    works = options and not is_hosts_root
    done = postern("run", *options, "--policy", postern.policy(allow=["site.test"]),
                   "./postern", "run", "--allow", "site.test",
                   "curl", "-fsS", "-o/dev/null", "-w%{http_code}",
                   "http://site.test/", status=0 if works else 125)
    assert done.stdout == ("200" if works else "")
    assert [record["via"] for record in postern.log()] == (["capture"] if works else [])
