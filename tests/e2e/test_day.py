"""A day's work in a lived-in home, where the launcher's parts meet."""

import socket

import pytest

from lab import PATIENCE
from lab.files import SECRET, shell
from lab.postern import USERS

both_users = pytest.mark.parametrize("user", USERS)


@pytest.fixture
def home(postern):
    """Has keys, a tool and the project, a checkout. Postern's folders are in their usual places."""
    home = postern.home
    postern.write(home / ".ssh/id_ed25519", SECRET)
    postern.write(home / ".config/gh/hosts.yml", SECRET)
    postern.write(home / ".npmrc", f"//registry.test/:_authToken={SECRET}\n")
    postern.write(home / ".gitconfig", "[user]\nname = Ada\nemail = ada@example.test\n")
    postern.write(home / ".local/bin/tool", "#!/bin/sh\necho tool", 0o755)
    postern.project = postern.write(home / "code/app/.gitignore", ".env\n").parent
    postern.write("api/.env", SECRET)
    del postern.env["POSTERN_HOME"]
    postern.execute("git", "init", "-q")
    return home


@both_users
def test_twenty_first_runs_at_once_and_then_silence(postern, home):
    script = f"tool; git config user.name; ! grep -rs {SECRET} ~"
    runs = [postern.start("run", "--quiet", "sh", "-ec", script) for _ in range(20)]
    ends = [(run.wait(4 * PATIENCE), run.output(), run.errors()) for run in runs]
    assert ends == [(0, "tool\nAda\n", "")] * 20
    assert "api/.env" in postern("run", "true").stderr
    assert postern("run", "true").stderr == ""


@both_users
def test_more_grants_than_the_soft_descriptor_limit(postern):
    files = [postern.write(postern.home / f"data/{n}", "x") for n in range(300)]
    grants = [word for file in files for word in ("--read", file)]
    done = postern.execute("prlimit", "--nofile=128:1024", "postern", "run", *grants,
                           "sh", "-c", "ulimit -Sn; ulimit -Hn; cat ~/data/*")
    assert done.stdout.split() == ["128", "1024", "x" * 300]


def test_a_parent_on_sockets_sees_the_command_close_its_output(postern):
    (feed, stdin), (drain, stdout) = socket.socketpair(), socket.socketpair()
    with feed, drain:
        with stdin, stdout:
            run = postern.start("run", "sh", "-c", "cat; exec sleep 600 >&-",
                                stdin=stdin, stdout=stdout)
        feed.sendall(b"hello")
        feed.shutdown(socket.SHUT_WR)
        drain.settimeout(PATIENCE)
        assert (drain.recv(9), drain.recv(9), run.poll()) == (b"hello", b"", None)


@pytest.mark.parametrize("place", [".local/state/postern", ".local/state/postern/projects",
                                   ".config/postern/projects", ".ssh", ".config/gh/deeper"])
def test_no_run_starts_among_keys_or_posterns_own_files(postern, home, place):
    folder = postern.write(home / place / "file", SECRET).parent
    done = postern("run", "cat", "file", cwd=folder, status=125)
    assert done.stdout == "" and f"will not run in {folder}:" in done.stderr


def test_keys_that_are_linked_into_the_project_are_named_once(postern, home):
    keys = postern.write("aws/credentials", SECRET).parent
    (home / ".aws").symlink_to(keys)
    assert postern("run", "true").stderr.count(f"--hide {keys}\n") == 1
    assert postern("run", "true").stderr == ""
    assert shell(postern, "ls aws", "--hide", keys) == ""


@pytest.mark.parametrize("has_run", [False, True])
def test_a_read_only_home_is_told_of_postern_home(postern, home, has_run):
    if has_run:
        postern("run", "true")
    postern.execute("chmod", "-R", "a-w", home)
    assert "set POSTERN_HOME" in postern("run", "true", status=125).stderr
    assert shell(postern, "tool; touch ~/new", env={"POSTERN_HOME": postern.state}) == "tool\n"
    postern.execute("chmod", "-R", "u+w", home)


def test_a_missing_program_is_told_of_read(postern):
    tool = postern.write(postern.home / "elsewhere/tool", "#!/bin/sh\necho tool", 0o755)
    assert "--read" in postern("run", tool, status=127).stderr
    assert postern("run", "--read", tool.parent, tool).stdout == "tool\n"


def test_a_dry_run_shows_host_ports_nesting_and_limits(postern):
    done = postern("run", "--dry-run", "--host-port", 5432, "--nested", "--memory", "1M",
                   "--publish", 3000, "--pids", 50, "--timeout", "1h30m", "true")
    shown = dict(line.split()[:2] for line in done.stdout.splitlines())
    assert [shown[name] for name in ("host-port", "memory", "pids", "timeout")] == [
        "5432", "1048576", "50", "5400"]
    assert shown["publish"] == "3000"
    assert "nested" in shown and "\nnested" not in postern("run", "--dry-run", "true").stdout


@pytest.mark.parametrize("user", ["root"])
def test_a_run_inside_roots_nested_run_works_or_is_told_why_not(postern):
    is_hosts_root = postern.execute("stat", "-c", "%u", "/proc").stdout == "0\n"
    done = postern("run", "--nested", "postern", "run", "true", status=125 if is_hosts_root else 0)
    assert ("as an ordinary user" in done.stderr) == is_hosts_root
