"""Bodies stream, at the pace of the slower side, and one that is cut short looks cut short."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import PATIENCE
from lab.flood import MIB, Flood
from lab.wire import reply

CHUNKED = "Transfer-Encoding: chunked"


def test_each_chunk_is_passed_on_as_it_comes(route):
    """Each side sends its next chunk only after it has seen the other's."""
    def script(wire):
        wire.read_request_head()
        assert wire.read_chunk() == b"a"
        wire.send(f"HTTP/1.1 200 OK\r\n{CHUNKED}\r\n\r\n1\r\nb\r\n")
        assert wire.read_chunk() == b"c"
        assert wire.read_chunk() == b""
        wire.send("1\r\nd\r\n0\r\n\r\n").read_to_end()

    route.scripted(script)
    wire = route.send("/", CHUNKED, method="POST").send("1\r\na\r\n")
    assert wire.read_response_head().status == 200 and wire.read_chunk() == b"b"
    assert wire.send("1\r\nc\r\n0\r\n\r\n").read_chunk() == b"d"


def test_a_client_that_does_not_read_stalls_the_origin(route):
    flood = Flood(96)

    def script(wire):
        wire.read_request()
        flood.send(wire.send(f"HTTP/1.1 200 OK\r\nContent-Length: {flood.size}\r\n\r\n"))

    route.scripted(script)
    wire = route.send()
    before = route.proxy.memory()
    assert wire.read_response_head().status == 200
    flood.wait_until_stalled()
    assert route.proxy.memory() - before < 32 * MIB
    assert flood.arrives_whole(wire)


def test_an_origin_that_does_not_read_stalls_the_client(route):
    flood, resume = Flood(96), threading.Event()

    def script(wire):
        wire.read_request_head()
        resume.wait(PATIENCE)
        wire.send(reply(str(flood.arrives_whole(wire))))

    route.scripted(script)
    wire = route.send("/", f"Content-Length: {flood.size}", method="PUT")
    before = route.proxy.memory()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(flood.send, wire)
        flood.wait_until_stalled()
        growth = route.proxy.memory() - before
        resume.set()
    assert wire.read_response().body == b"True"
    assert growth < 32 * MIB


def cut_after(partial, seen):
    """An origin that fails once the client has seen the start of its reply."""
    def script(wire):
        wire.read_request()
        wire.send(f"HTTP/1.1 200 OK\r\n{partial}")
        seen.wait(PATIENCE)
        return wire.reset() if partial.startswith("\r\n") and not wire.tls else None
    return script


@pytest.mark.parametrize("version", ["1.1", "1.0"])
@pytest.mark.parametrize("partial", [
    pytest.param("Content-Length: 10\r\n\r\nhello", id="length"),
    pytest.param(f"{CHUNKED}\r\n\r\n5\r\nhello\r\n", id="between chunks"),
    pytest.param(f"{CHUNKED}\r\n\r\nA\r\nhello", id="inside a chunk"),
    pytest.param("\r\nhello", id="a reset, or no close_notify"),
])
def test_a_reply_that_is_cut_short_looks_cut_short(route, partial, version):
    seen = threading.Event()
    route.scripted(cut_after(partial, seen))
    wire = route.send(version=version)
    head = wire.read_response_head()
    seen.set()
    with pytest.raises((EOFError, OSError)) as failure:
        wire.read_body(head)
    assert not isinstance(failure.value, TimeoutError)


@pytest.mark.parametrize("framing, partial", [
    ("Content-Length: 10", "hello"), (CHUNKED, "5\r\nhello\r\n")])
def test_a_request_that_is_cut_short_looks_cut_short(postern, route, framing, partial):
    heads = []

    def script(wire):
        heads.append(wire.read_request_head())
        return wire.read_body(heads[0])

    origin = route.scripted(script)
    wire = route.send("/", framing, method="POST").send(partial)
    postern.wait_until(lambda: heads, "the request's head")
    wire.close()
    assert isinstance(origin.result(), (EOFError, OSError))
    assert not isinstance(origin.result(), TimeoutError)


def test_a_client_that_leaves_frees_the_origin(route):
    flood = Flood(4096)

    def script(wire):
        wire.read_request()
        flood.send(wire.send(f"HTTP/1.1 200 OK\r\nContent-Length: {flood.size}\r\n\r\n"))

    origin, wire = route.scripted(script), route.send()
    assert wire.read_response_head().headers.get("content-length") == str(1 << 32)
    wire.close()
    assert isinstance(origin.result(), OSError) and not isinstance(origin.result(), TimeoutError)


def test_an_origin_may_refuse_an_upload_before_its_end(route):
    def script(wire):
        wire.read_request_head()
        wire.send(reply("too large", 413, {"Connection": "close"})).read_to_end()

    route.scripted(script)
    wire = route.send("/", "Content-Length: 1000000", method="PUT").send("the start")
    assert wire.read_response().body == b"too large"
