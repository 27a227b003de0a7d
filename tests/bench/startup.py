"""Times a sandbox from its start to its exit, for an unprivileged user in a git checkout."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from processes import memory_kib, process_tree, sh
from settings import LOAD_CORE, POSTERN, PROXY_CORE, Sample

USER_ID = 47114  # any id that owns nothing
COMMANDS = {
    "postern": "postern run --".split(),
    "bwrap": "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc".split(),
}


def user_environment(folder: Path) -> dict[str, str]:
    return {"HOME": f"{folder}/home", "PATH": f"{folder}/bin:/usr/bin:/bin"}


def become_user(folder: Path) -> None:
    os.sched_setaffinity(0, {LOAD_CORE, PROXY_CORE})
    os.setgroups([])
    os.setgid(USER_ID)
    os.setuid(USER_ID)
    os.chdir(folder / "home/project")
    os.environ.clear()
    os.environ.update(user_environment(folder))
    sh("git", "init")
    sh("git", "-c", "user.name=Bench", "-c", "user.email=bench@example.test",
       "commit", "--allow-empty", "--message=Start")


def time_once(launcher: list[str]) -> float:
    """Milliseconds. posix_spawn adds less of our own time than subprocess does."""
    command = [*launcher, "true"]
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1)]
    environment = dict(os.environ)
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawnp(command[0], command, environment, file_actions=quiet), 0)
    elapsed = time.perf_counter() - start
    if status != 0:
        raise RuntimeError(f"{' '.join(command)} failed")
    return elapsed * 1e3


def take_turns(seconds: float) -> dict[str, Sample]:
    """One run. Each command's first start is not timed: Postern makes its log then."""
    for command in COMMANDS.values():
        time_once(command)
    times: dict[str, list[float]] = {name: [] for name in COMMANDS}
    deadline = time.monotonic() + seconds
    while not times["postern"] or time.monotonic() < deadline:
        for name, command in COMMANDS.items():
            times[name].append(time_once(command))
    return {
        name: {"p50 ms": statistics.median(taken), "p90 ms": sorted(taken)[len(taken) * 9 // 10],
               "starts": len(taken), "errors": 0, "foreign": 0}
        for name, taken in times.items()
    }


def idle_mib(launcher: list[str], folder: Path) -> float:
    """PSS of a launcher's own processes beside a waiting command. Only root may read it."""
    with subprocess.Popen(
        [*launcher, "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
        cwd=folder / "home/project", env=user_environment(folder),
        user=USER_ID, group=USER_ID, extra_groups=[],
    ) as sandbox:
        assert sandbox.stdin and sandbox.stdout
        sandbox.stdin.write(b"ready\n")
        sandbox.stdout.readline()
        [cat] = [pid for pid in process_tree(sandbox.pid)
                 if Path(f"/proc/{pid}/comm").read_text() == "cat\n"]
        return (memory_kib(sandbox.pid, "Pss") - memory_kib(cat, "Pss")) / 1024


def measure_startup(runs: int, seconds: float) -> dict[str, list[Sample]]:
    # On a disk, like a real home, so that the cost of syncing the log counts.
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/var/tmp") as name:
        folder = Path(name)
        (folder / "home/project").mkdir(parents=True)
        (folder / "bin").mkdir()
        shutil.copy(POSTERN, folder / "bin/postern")
        sh("chown", "-R", f"{USER_ID}:{USER_ID}", folder)
        with ProcessPoolExecutor(1, get_context("fork"), become_user, (folder,)) as user:
            taken = list(user.map(take_turns, [seconds] * runs))
        return {
            name: [run[name] | {"idle PSS MiB": idle_mib(launcher, folder)} for run in taken]
            for name, launcher in COMMANDS.items()
        }
