"""gRPC's four kinds of call, its statuses and cancellation, intercepted and tunnelled."""

import json
import sys
from pathlib import Path

import pytest

HOST = "rpc.example.test"
PROGRAMS = Path(__file__).with_name("programs")


@pytest.mark.parametrize("port, is_intercepted", [(443, True), (443, False), (80, True)])
def test_a_real_client_and_server(postern, origins, ca, port, is_intercepted):
    server = origins.program(sys.executable, PROGRAMS / "grpc_server.py", origins.address(HOST),
                             ca.issue(HOST))
    postern.write("client.py", (PROGRAMS / "grpc_client.py").read_text())
    grant = ["--secret", f"TOKEN={HOST}"] if is_intercepted else ["--allow", HOST]
    deny = ["--deny", f"{HOST}/test/Denied"] if is_intercepted else []
    done = postern("run", "--policy", postern.policy(), *grant, *deny, "python3", "client.py", HOST,
                   port, env={"TOKEN": "made-up"})
    assert json.loads(done.stdout) == {
        "unary": ["A", "7"],
        "server stream": [100, 100 << 16],
        "client stream": str(200 << 16),
        "both ways": ["A", "B", "C"],
        "error": ["NOT_FOUND", "no such thing"],
        "error after data": [1, "ABORTED"],
        "denied": "PERMISSION_DENIED" if is_intercepted else "UNIMPLEMENTED",
        "cancelled": "seen",
    }
    assert server.line() == ("Bearer made-up" if is_intercepted and port == 443 else "None")
