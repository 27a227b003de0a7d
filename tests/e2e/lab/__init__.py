"""Support code for the end-to-end tests."""

import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
PATIENCE = 30  # seconds; only a failing test waits this long


def wait_until(condition, what="the condition", timeout=PATIENCE):
    """Polls `condition` and returns its first true value."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value
