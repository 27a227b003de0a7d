"""A server that is a program of its own."""

import select
import subprocess

from . import PATIENCE


class Program:
    """It prints "ready" once it listens. Any further line is for line()."""

    def __init__(self, command):
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                         bufsize=0)

    def line(self):
        assert select.select([self._process.stdout], [], [], PATIENCE)[0], "it printed nothing"
        return self._process.stdout.readline().decode().strip()

    def stop(self):
        self._process.kill()
        self._process.communicate()
