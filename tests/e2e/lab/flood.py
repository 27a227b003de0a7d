"""A large stream, for tests of checksums and of back-pressure."""

import hashlib
import os
import time

from . import wait_until

MIB = 1 << 20


class Flood:
    """`size` bytes in which no two blocks are alike. One thread sends; another receives."""

    def __init__(self, mebibytes):
        self.size, self.sent = mebibytes * MIB, 0
        self._noise, self._digest = os.urandom(MIB - 8), hashlib.sha256()

    def send(self, wire):
        while self.sent < self.size:
            block = self.sent.to_bytes(8, "big") + self._noise
            self._digest.update(block)
            wire.send(block)
            self.sent += MIB

    def arrives_whole(self, wire):
        digest = hashlib.sha256()
        for _ in range(self.size // MIB):
            digest.update(wire.read(MIB))
        return digest.digest() == self._digest.digest()

    def wait_until_stalled(self):
        """Returns once the sender makes no more progress, and fails if that is by finishing."""
        def stalled():
            before = self.sent
            time.sleep(0.3)
            return self.sent == before

        wait_until(stalled, "the sender to stall")
        assert self.sent < self.size, "the proxy took the whole stream with nobody reading it"
