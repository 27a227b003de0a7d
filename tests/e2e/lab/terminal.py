"""A user's terminal: bash in tmux, with keys to press and a screen to read."""

import os
import re
import termios
from contextlib import suppress
from pathlib import Path

from . import wait_until
from .postern import check_sanitizers

PROMPT = "ready>"


def state_of(pid):
    """A process's state, as the letter that ps shows."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def has_ended(pid):
    """True of a zombie too: when a shell reaps one is its own affair."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return state_of(pid) == "Z"
    return True


def descendants(pid):
    """Maps the pid of each process below this one to its name."""
    found = {}
    with suppress(FileNotFoundError, ProcessLookupError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in map(int, (task / "children").read_text().split()):
                found[child] = Path(f"/proc/{child}/comm").read_text().strip()
                found |= descendants(child)
    return found


class Terminal:
    """In what is typed, $RUN stands for `prefix`."""

    def __init__(self, postern, prefix):
        self._postern, self._socket = postern, postern.folder / "tmux"
        self.tmux("-f", os.devnull, "new-session", "-d", "-x", 100, "-y", 40, "env",
                  "-u", "TMUX", "-u", "TMUX_PANE",
                  f"PS1={PROMPT} ", f"RUN={prefix}", "HISTFILE=", "bash", "--norc")
        self.device, shell = self.tmux("display", "-p", "#{pane_tty} #{pane_pid}").split()
        self.shell = int(shell)
        self.expect_prompt()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        screen = self.tmux("capture-pane", "-pJ", status=None)
        print(screen)
        self.close()
        check_sanitizers(0, screen)

    def close(self):
        self.tmux("kill-server", status=None)

    def tmux(self, *arguments, **options):
        return self._postern.execute("tmux", "-S", self._socket, *arguments, **options).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def paste(self, text):
        self.tmux("load-buffer", "-", ";", "paste-buffer", input=text)

    def enter(self, line):
        self.paste(line + "\n")

    def screen(self):
        lines = self.tmux("capture-pane", "-pJ").splitlines()
        return "\n".join(line.rstrip() for line in lines).rstrip()

    def expect(self, pattern):
        """Waits for the screen to match. ^ and $ match at each line."""
        return wait_until(lambda: re.search(pattern, self.screen(), re.M), repr(pattern))

    def expect_prompt(self):
        self.expect(rf"{PROMPT}\Z")

    def status(self):
        """Waits for the prompt, and returns $?."""
        self.expect_prompt()
        self.enter("echo status=$?")
        return int(self.expect(rf"^status=(\d+)\n{PROMPT}\Z")[1])

    def find(self, name, states="RSDTt"):
        """Waits for a process of this name below the shell to be in one of these states."""
        def look():
            with suppress(FileNotFoundError, ProcessLookupError):
                return next((pid for pid, each in descendants(self.shell).items()
                             if each == name and state_of(pid) in states), None)
        return wait_until(look, f"{name} to be in state {states}")

    def is_by_line(self):
        device = os.open(self.device, os.O_RDONLY | os.O_NOCTTY)
        try:
            return bool(termios.tcgetattr(device)[3] & termios.ICANON)
        finally:
            os.close(device)
