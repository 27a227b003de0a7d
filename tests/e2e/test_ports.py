"""--host-port and --publish, and the hint for someone who needs the first."""

import os
import socket
from contextlib import ExitStack

import pytest

from lab import PATIENCE
from lab.refusals import assert_has
from lab.tcp_origin import TcpOrigin
from lab.wire import Wire

PORT = 5432
LOOPBACKS = ("127.0.0.1", "::1")

# Sends its input to HOST, half-closes, and prints the answer.
CALL = f"""
import socket, sys
with socket.create_connection((sys.argv[1], {PORT})) as server:
    server.sendall(sys.stdin.buffer.read())
    server.shutdown(socket.SHUT_WR)
    sys.stdout.buffer.write(server.makefile("rb").read())
"""

# Greets each caller on HOST, then answers with its input reversed.
SERVE = f"""
import socket, sys
family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
listener = socket.create_server((sys.argv[1], {PORT}), family=family)
print("ready", flush=True)
while True:
    with listener.accept()[0] as caller:
        caller.sendall(b"hello ")
        caller.sendall(caller.makefile("rb").read()[::-1])
"""

# Runs a command where IPv6 is switched off in every new network namespace too: no socket opens.
WITHOUT_IPV6 = """
import ctypes, errno, os, socket, sys
ALLOW, ERRNO, EQUAL = 0x7fff0000, 0x50000, 4
library = ctypes.CDLL("libseccomp.so.2")
library.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(library.seccomp_init(ALLOW))
test = (ctypes.c_uint32 * 6)(0, EQUAL, socket.AF_INET6)
call = library.seccomp_syscall_resolve_name(b"socket")
assert library.seccomp_rule_add_array(rules, ERRNO | errno.EAFNOSUPPORT, call, 1, test) == 0
assert library.seccomp_load(rules) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture
def host_server():
    """Starts on the host what SERVE is inside."""
    def answer(wire):
        wire.send("hello ").send(wire.read_to_end()[::-1])

    with ExitStack() as servers:
        def start(address):
            server = TcpOrigin("localhost", address, answer, [PORT], [], None)
            servers.callback(server.stop)
            return server
        yield start


def call_host(address, data):
    with Wire(socket.create_connection((address, PORT), PATIENCE)) as wire:
        wire.send(data).end_sending()
        return wire.read_to_end()


def start_server(postern, address, *prefix):
    run = postern.spawn(*prefix, postern.binary, "run", "--publish", PORT, "python3", "-c", SERVE,
                        address)
    postern.wait_until(lambda: run.output() or run.poll() is not None, "the server inside")
    assert run.output() == "ready\n", run.errors()
    return run


@pytest.mark.parametrize("called", [*LOOPBACKS, "localhost"])
@pytest.mark.parametrize("listening", LOOPBACKS)
def test_a_host_port_joins_either_family_to_either(postern, host_server, listening, called):
    host_server(listening)
    data = os.urandom(3 << 20)
    done = postern("run", "--host-port", PORT, "python3", "-c", CALL, called, input=data,
                   text=False)
    assert (done.stdout, done.stderr) == (b"hello " + data[::-1], b"")
    assert_has(postern.ended(1)[0], via="host-port", host="localhost", port=PORT, address=listening,
               verdict="allow", rule="--host-port", bytes_up=len(data), bytes_down=len(data) + 6)


@pytest.mark.parametrize("listening", [*LOOPBACKS, "0.0.0.0", "::"])
def test_a_published_port_joins_either_family_to_either(postern, listening):
    run = start_server(postern, listening)
    data = os.urandom(3 << 20)
    for called in LOOPBACKS:
        assert call_host(called, data) == b"hello " + data[::-1]
    for record in postern.ended(2):
        assert_has(record, via="publish", port=PORT, bytes_up=len(data) + 6, bytes_down=len(data))
    with pytest.raises(ConnectionRefusedError):
        call_host("127.0.0.2", b"")
    run.stop()
    assert run.errors() == ""
    with pytest.raises(ConnectionRefusedError):
        call_host("127.0.0.1", b"")


def test_both_work_on_a_host_without_ipv6(postern, host_server):
    without = ("python3", "-c", WITHOUT_IPV6)
    run = start_server(postern, "127.0.0.1", *without)
    assert call_host("127.0.0.1", b"ab") == b"hello ba"
    run.stop()
    host_server("127.0.0.1")
    assert postern.execute(*without, postern.binary, "run", "--host-port", PORT, "python3", "-c",
                           CALL, "localhost", input="cd").stdout == "hello dc"


def test_a_port_with_no_server_behind_it_is_reset(postern):
    done = postern("run", "--host-port", PORT, "python3", "-c", CALL, "localhost", status=1)
    assert "postern:" not in done.stderr
    assert_has(postern.ended(1)[0], via="host-port", reason="connect_failed")

    run = postern.start("run", "--publish", PORT, "sh", "-c", "echo ready; sleep 100")
    postern.wait_until(run.output, "the command")
    with pytest.raises(OSError):
        call_host("127.0.0.1", b"")
    run.stop()
    assert run.errors() == ""


def test_a_published_port_that_is_taken_stops_the_run(postern, host_server):
    host_server("::1")
    done = postern("run", "--publish", PORT, "echo", "ran", status=125)
    assert done.stdout == "" and f"port {PORT}, which is in use" in done.stderr


def test_a_deny_rule_takes_a_host_port_back(postern, host_server):
    server = host_server("127.0.0.1")
    postern("run", "--host-port", PORT, "--deny", f"localhost:{PORT}", "python3", "-c", CALL,
            "localhost", status=1)
    assert server.connections == []
    assert_has(postern.ended(1)[0], verdict="deny", reason="deny_rule")


@pytest.mark.parametrize("called", [*LOOPBACKS, "localhost"])
def test_calling_the_hosts_server_is_refused_with_a_hint(postern, host_server, called):
    server = host_server("127.0.0.1")
    done = postern("run", "python3", "-c", CALL, called, status=1)
    assert "ConnectionRefusedError" in done.stderr and server.connections == []
    assert done.stderr.count(f"--host-port {PORT}") == 1
    assert_has(postern.ended(1)[0], via="host-port", port=PORT, verdict="deny", reason="host_port")


def test_there_is_no_hint_without_a_server_on_the_host(postern):
    assert "postern:" not in postern("run", "python3", "-c", CALL, "localhost", status=1).stderr
    assert postern.log() == []


def test_there_is_no_hint_when_the_server_is_inside_too(postern, host_server):
    host_server("127.0.0.1")
    postern.write("serve.py", SERVE)
    postern.write("call.py", CALL)
    done = postern("run", "bash", "-c", """read < <(python3 serve.py 127.0.0.1)
        python3 call.py ::1 </dev/null 2>/dev/null; echo -n ab | python3 call.py 127.0.0.1""")
    assert (done.stdout, done.stderr) == ("hello ba", "")
