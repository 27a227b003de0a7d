"""What a peer still gets when the other one, or Postern itself, ends at an awkward moment."""

import fcntl
import os
import signal
import socket
import sys
import termios
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from lab import PATIENCE, wait_until
from lab.flood import MIB, Flood
from lab.namespaces import DNS_ADDRESS
from lab.proxy import connect_request
from lab.refusals import assert_has
from lab.wire import reply

HOST, PORT = "db.example.test", 5432
# More than a socket that is not read takes in, and less than the sending socket then holds.
LONG_TAIL = os.urandom(MIB // 2)


@pytest.fixture
def serve(postern, origins):
    def start(script):
        return origins.tcp(HOST, PORT, script), postern.serve(allow=[f"{HOST}:{PORT}"])
    return start


def wait_until_acknowledged(wire):
    def unacknowledged():
        return int.from_bytes(fcntl.ioctl(wire.socket, termios.TIOCOUTQ, bytes(4)), sys.byteorder)

    wait_until(lambda: unacknowledged() == 0, "the proxy to take all that was sent")


def send_until_stalled(wire):
    """Returns how many bytes went out."""
    sent = 0
    wire.socket.settimeout(0.5)
    with suppress(TimeoutError):
        while True:
            sent += wire.socket.send(LONG_TAIL)
    return sent


def test_a_slow_reader_that_goes_on_talking_gets_all_of_a_closed_tunnel(postern, serve):
    def script(wire):
        wire.send(LONG_TAIL).end_sending()
        wait_until_acknowledged(wire)

    def talk_until_the_tunnel_is_over():
        wire.send("ping")
        return any(record["duration_ms"] is not None for record in postern.log())

    origin, proxy = serve(script)
    wire = proxy.tunnel(HOST, PORT)
    origin.result()
    wait_until(talk_until_the_tunnel_is_over)
    assert wire.send("ping").read_to_end() == LONG_TAIL


def test_a_late_spare_line_does_not_cut_the_last_reply(postern, route):
    route.http().routes["/"] = reply(LONG_TAIL)
    wire = route.send("/", "Connection: close", method="POST", body=b"a")
    postern.ended(1)
    assert wire.send("\r\n").read_response().body == LONG_TAIL


def test_a_client_is_not_left_writing_to_a_server_that_is_gone(serve):
    def script(wire):
        send_until_stalled(wire)
        wire.reset()

    _, proxy = serve(script)
    wire = proxy.tunnel(HOST, PORT)
    with pytest.raises(ConnectionError):
        Flood(96).send(wire)
        wire.read_to_end()


def test_urgent_data_does_not_end_a_tunnel_early(serve):
    origin, proxy = serve(lambda wire: wire.read_to_end())
    wire = proxy.tunnel(HOST, PORT).send("before ")
    wire.socket.send(b"!", socket.MSG_OOB)
    wire.send("after").end_sending()
    assert origin.result() == b"before after"


def test_an_early_last_reply_says_that_the_connection_closes(route):
    def script(wire):
        wire.read_request_head()
        wire.send(reply("log in", 401, {"Connection": "close"}))

    route.scripted(script)
    wire = route.send("/", "Content-Length: 5", "Expect: 100-continue", method="PUT")
    assert wire.read_response().headers.get("connection") == "close"
    assert wire.has_ended()


@pytest.mark.parametrize("route", ["intercept"], indirect=True)
@pytest.mark.parametrize("resets", [True, False])
def test_a_tls_reply_without_a_length_ends_as_the_origins_did(route, resets):
    """Many clients overlook a missing close_notify, because many servers send none."""
    seen = threading.Event()

    def script(wire):
        wire.read_request()
        wire.send("HTTP/1.1 200 OK\r\n\r\nhello")
        seen.wait(PATIENCE)
        if resets:
            wire.reset()

    route.scripted(script)
    wire = route.send()
    assert wire.read_response_head().status == 200 and wire.read(5) == b"hello"
    seen.set()
    if resets:
        with pytest.raises(ConnectionResetError):
            socket.socket.recv(wire.socket, 1)
    else:
        assert socket.socket.recv(wire.socket, 1) == b""


def test_stopping_waits_for_an_origin_that_is_behind(postern, serve):
    stopping = threading.Event()

    def script(wire):
        stopping.wait(PATIENCE)
        return len(wire.read_to_end())

    origin, proxy = serve(script)
    with proxy.tunnel(HOST, PORT) as wire:
        sent = send_until_stalled(wire)
    os.kill(proxy.process.pid, signal.SIGTERM)
    wait_until(lambda: not any((postern.state / "serving").iterdir()), "serve to begin stopping")
    stopping.set()
    assert origin.result() == sent


def test_stopping_does_not_wait_for_ever(postern, serve):
    stopped = threading.Event()
    _, proxy = serve(lambda wire: stopped.wait(2 * PATIENCE))
    send_until_stalled(proxy.tunnel(HOST, PORT))
    proxy.process.stop()
    stopped.set()
    assert proxy.process.returncode == 0


def test_a_tunnel_that_never_connected_is_recorded_as_stopped(postern):
    with socket.socket(type=socket.SOCK_DGRAM) as silent_dns:
        silent_dns.bind((DNS_ADDRESS, 53))
        proxy = postern.serve(allow=[f"{HOST}:{PORT}"])
        proxy.dial().send(connect_request(HOST, PORT))
        postern.records(1)
        proxy.process.stop()
    assert_has(postern.ended(1)[0], verdict="allow", reason="stopped")


def test_a_change_of_the_hosts_dns_server_is_followed(postern, origins, dns):
    """As when a laptop joins another network."""
    before, after = origins.http("before.example.test"), origins.http("after.example.test")
    proxy = postern.serve(allow=[{"match": "*.example.test", "private": True}],
                          network={"hosts": {}})
    settings = Path("/etc/resolv.conf")  # the lab's own
    working = settings.read_text()
    assert DNS_ADDRESS in working
    try:
        settings.write_text(f"nameserver {before.address}\n")
        assert proxy.get(f"http://{before.name}/").status == 502
    finally:
        settings.write_text(working)
    assert proxy.get(f"http://{after.name}/").status == 200


def test_a_request_that_began_to_leave_is_not_recorded_as_denied(postern, origins):
    origin = origins.tcp("api.example.test", 80, lambda wire: wire.read_to_end())
    wire = postern.serve(allow=[origin.name]).tunnel(origin.name, 80, "connect")
    wire.send(f"POST / HTTP/1.1\r\nHost: {origin.name}\r\nTransfer-Encoding: chunked\r\n\r\n")
    postern.wait_until(lambda: origin.connections, "the origin to be dialled")
    assert wire.send("not a size\r\n").read_response().status == 400
    record = postern.ended(1)[0]
    assert (record["verdict"], record["reason"]) == ("allow", "bad_request")
