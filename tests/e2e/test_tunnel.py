"""Tunnels carry bytes untouched, and on port 443 only for the name that was allowed."""

import os
import ssl
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from lab import PATIENCE
from lab.certificates import client_context
from lab.flood import MIB, Flood
from lab.proxy import connect_request
from lab.refusals import assert_has
from lab.tcp_origin import first_bytes

HOST, PORT = "db.example.test", 5432
each_way_in = pytest.mark.parametrize("via", ["connect", "socks5"])


@pytest.fixture
def serve(postern, origins):
    """Starts an origin with a script, and a proxy that allows it."""
    def start(script, port=PORT, **entry):
        origin = origins.tcp(HOST, port, script)
        return origin, postern.serve(allow=[{"match": f"{HOST}:{port}", **entry}, "cdn.test"])
    return start


def receive_all(wire):
    return wire.read_to_end()


def client_hello(name):
    """A real one, in one record."""
    context, output = client_context(), ssl.MemoryBIO()
    context.check_hostname = False
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), output, server_hostname=name).do_handshake()
    return output.read()


def in_records(hello, size):
    pieces = [hello[at:at + size] for at in range(5, len(hello), size)]
    return b"".join(hello[:3] + struct.pack("!H", len(piece)) + piece for piece in pieces)


@each_way_in
def test_the_server_may_speak_first(postern, serve, via):
    origin, proxy = serve(lambda wire: wire.send("220 ready\r\n").read_line())
    with proxy.tunnel(HOST, PORT, via) as wire:
        assert wire.read_line() == "220 ready"
        assert wire.send("QUIT\r\n").read_to_end() == b""
    assert origin.result() == "QUIT"
    assert_has(postern.ended(1)[0], via=via, host=HOST, port=PORT, bytes_up=6, bytes_down=11)


def test_bytes_right_behind_connect_are_delivered(serve):
    origin, proxy = serve(receive_all)
    wire = proxy.dial().send(connect_request(HOST, PORT) + b"early")
    wire.end_sending()
    assert wire.read_response_head().status == 200
    assert origin.result() == b"early"


@each_way_in
def test_the_client_may_finish_first(serve, via):
    _, proxy = serve(lambda wire: wire.send(wire.read_to_end()[::-1]))
    wire, data = proxy.tunnel(HOST, PORT, via), os.urandom(MIB)
    wire.send(data).end_sending()
    assert wire.read_to_end() == data[::-1]


@each_way_in
def test_the_server_may_finish_first(serve, via):
    def script(wire):
        wire.send("that is all").end_sending()
        return wire.read_to_end()

    origin, proxy = serve(script)
    wire, data = proxy.tunnel(HOST, PORT, via), os.urandom(MIB)
    assert wire.read_to_end() == b"that is all"
    wire.send(data).close()
    assert origin.result() == data


def test_a_reset_is_not_passed_on_as_a_clean_end(serve):
    def script(wire):
        wire.read(2)
        wire.reset()

    _, proxy = serve(script)
    with pytest.raises(ConnectionResetError):
        proxy.tunnel(HOST, PORT).send("go").read_to_end()


def test_large_streams_cross_in_both_directions_at_once(postern, serve):
    up, down = Flood(48), Flood(48)

    def exchange(wire, outgoing, incoming):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(outgoing.send, wire)
            return incoming.arrives_whole(wire)

    origin, proxy = serve(lambda wire: exchange(wire, down, up))
    assert exchange(proxy.tunnel(HOST, PORT), up, down) and origin.result() is True
    proxy.process.stop()
    assert_has(postern.records(1)[0], bytes_up=up.size, bytes_down=down.size)


def test_a_client_that_does_not_read_stalls_the_server(serve):
    flood = Flood(96)
    _, proxy = serve(flood.send)
    before = proxy.memory()
    wire = proxy.tunnel(HOST, PORT)
    flood.wait_until_stalled()
    assert proxy.memory() - before < 24 * MIB
    assert flood.arrives_whole(wire)


def test_bytes_left_in_an_abandoned_tunnel_reach_no_other(serve):
    flood, first = Flood(96), threading.Lock()
    origin, proxy = serve(lambda wire: flood.send(wire) if first.acquire(blocking=False)
                          else wire.send(b"clean" * 20000))
    abandoned = proxy.tunnel(HOST, PORT)
    flood.wait_until_stalled()
    abandoned.reset()
    assert isinstance(origin.result(), ConnectionError)
    assert proxy.tunnel(HOST, PORT).read_to_end() == b"clean" * 20000


def test_many_tunnels_keep_their_bytes_apart(serve):
    _, proxy = serve(lambda wire: wire.send(wire.read_to_end()))

    def round_trip(data):
        with proxy.tunnel(HOST, PORT) as wire:
            wire.send(data).end_sending()
            return wire.read_to_end() == data

    with ThreadPoolExecutor(50) as pool:
        assert all(pool.map(round_trip, (os.urandom(300000) for _ in range(100)), timeout=PATIENCE))


def test_an_open_tunnel_is_in_the_log(postern, serve):
    _, proxy = serve(receive_all)
    proxy.tunnel(HOST, PORT)
    assert_has(postern.records(1)[0], host=HOST, verdict="allow")


@each_way_in
@pytest.mark.parametrize("inspect", [False, True])
@pytest.mark.parametrize("opening, reason", [
    pytest.param(client_hello("unlisted.test"), "sni_mismatch", id="another name"),
    pytest.param(client_hello("cdn.test"), "sni_mismatch", id="another allowed name"),
    pytest.param(in_records(client_hello("cdn.test"), 9), "sni_mismatch", id="in small records"),
    pytest.param(client_hello(None), "sni_mismatch", id="no name"),
    pytest.param(b"GET / HTTP/1.1\r\nHost: db.example.test\r\n\r\n", "not_tls", id="http"),
    pytest.param(b"SSH-2.0-OpenSSH_9.2\r\n", "not_tls", id="ssh"),
])
def test_port_443_must_open_with_the_targets_name(postern, serve, via, inspect, opening, reason):
    origin, proxy = serve(first_bytes, 443, inspect=inspect)
    wire = proxy.tunnel(HOST, 443, via).send(opening)
    with suppress(ConnectionResetError):
        assert wire.read_to_end()[:1] in (b"", b"\x15")  # nothing but a TLS alert
    assert_has(postern.ended(1)[0], host=HOST, verdict="deny", reason=reason)
    assert not any(origin.result(index) for index in range(len(origin.connections)))


@pytest.mark.parametrize("record_size, segment_size", [(16384, 1), (1, 16384), (50, 7)])
def test_a_client_hello_in_pieces_is_passed_on_unchanged(serve, record_size, segment_size):
    origin, proxy = serve(receive_all, 443)
    hello = in_records(client_hello(HOST.upper()), record_size)
    wire = proxy.tunnel(HOST, 443)
    for at in range(0, len(hello), segment_size):
        wire.send(hello[at:at + segment_size])
    wire.send("and more").end_sending()
    assert origin.result() == hello + b"and more"


def test_an_address_needs_no_name_in_its_hello(postern, origins, ca):
    address = origins.address(HOST)
    origins.http(HOST, certificate=ca.issue(address))
    assert postern.serve(allow=[address]).curl(f"https://{address}/").stdout.startswith("hello")


def test_http2_passes_through_a_tunnel(postern, origins):
    www = origins.nginx()
    assert postern.serve(allow=[www.name]).curl(f"https://{www.name}/").stdout == www.greeting
    assert www.logged(1)[0]["protocol"] == "HTTP/2.0"


@each_way_in
@pytest.mark.parametrize("opening, passes", [
    pytest.param(client_hello(HOST), True, id="its own name"),
    pytest.param(client_hello(None), True, id="no name"),
    pytest.param(b"\x16\x03\x00\x00\x01\x07 as a length", True, id="not TLS"),
    pytest.param(b"\x16", True, id="cut short"),
    pytest.param(client_hello("cdn.test"), False, id="another name"),
    pytest.param(in_records(client_hello("cdn.test"), 9), False, id="in small records"),
    pytest.param(b"\x16\x03\x01\x00\x00" + client_hello("cdn.test"), False, id="padded"),
])
def test_tls_on_another_port_must_not_name_another_host(postern, serve, via, opening, passes):
    origin, proxy = serve(receive_all)
    wire = proxy.tunnel(HOST, PORT, via).send(opening)
    wire.end_sending()
    wire.read_to_end()
    assert origin.result(0) == (opening if passes else b"")
    assert_has(postern.ended(1)[0], reason="listed" if passes else "sni_mismatch")
