"""Covers come back when the host replaces their files."""

import pytest

from lab.dialogue import Dialogue
from lab.postern import USERS

pytestmark = pytest.mark.parametrize("user", USERS)

SECRET = "made-up-secret-5c1e07"


def save(postern, path, content):
    """As an editor does."""
    postern.write(f"{path}.draft", content).rename(postern.project / path)


def test_a_policy_and_a_secret_that_the_host_saves_are_covered_again(postern):
    secret = postern.write("conf/token", SECRET, 0o600)
    text = f"credentials: {{api: {{from: {{file: {secret}}}, endpoints: [api.test]}}}}\n"
    shell = Dialogue(postern, "--policy", postern.write("conf/policy.yaml", text))
    for turn in range(3):
        save(postern, "conf/policy.yaml", f"{text}# {turn}\n")
        save(postern, "conf/token", SECRET)
        shell.until("test ! -w conf/policy.yaml && test ! -s conf/token")
        assert shell.ask("tail -n1 conf/policy.yaml; sleep 0.1") == (0, f"# {turn}\n")
    shell.end()
