"""What a proxy owes to each message (RFC 9110 and 9112), on every route that reads requests."""

import os

import pytest

from lab.refusals import assert_has
from lab.routes import HOST
from lab.wire import reply

CHUNKED = "Transfer-Encoding: chunked"
CHUNKED_HEAD = f"HTTP/1.1 200 OK\r\n{CHUNKED}\r\n\r\n"


def test_the_target_and_unknown_fields_pass_unchanged(route):
    api = route.http()
    api.routes["/a%2Fb//../%7e;x"] = reply("", 299, {"X-Unknown": "caf\xe9"})
    response = route.fetch("/a%2Fb//../%7e;x?q=%20&&r=[1]", "X-Many: 1", "X-Empty:", "X-Many: 2",
                           "X-Bytes:  caf\xe9\t", method="PROPFIND")
    (request,) = api.requests
    assert request.line == "PROPFIND /a%2Fb//../%7e;x?q=%20&&r=[1] HTTP/1.1"
    assert [field for field in request.headers if field[0].lower().startswith("x-")] == [
        ("X-Many", "1"), ("X-Empty", ""), ("X-Many", "2"), ("X-Bytes", "caf\xe9")]
    assert request.headers.get("host") == HOST
    assert response.status == 299 and response.headers.get("x-unknown") == "caf\xe9"


def test_hop_by_hop_fields_stop_here(route):
    api = route.http()
    api.routes["/"] = reply("", headers={
        "Connection": "X-Hop", "X-Hop": "1", "Keep-Alive": "timeout=5", "X-End": "1"})
    response = route.fetch(
        "/", "Connection: x-one", "Connection: keep-alive , X-TWO", "X-One: 1", "X-Two: 2",
        "Keep-Alive: 5", "Proxy-Connection: keep-alive", "Proxy-Authorization: Basic YTpi",
        "Upgrade: h2c", "X-End: 1")
    names = {name.lower() for name, _ in api.requests[0].headers + response.headers}
    assert names <= {"host", "via", "x-end", "content-length", "connection"}
    assert api.requests[0].headers.get("x-end") == response.headers.get("x-end") == "1"


@pytest.mark.parametrize("named", ["Content-Length", "Host"])
def test_connection_cannot_strip_what_frames_a_request(route, named):
    api, inner = route.http(), f"GET /inner HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode()
    status = route.fetch("/", f"Connection: {named}", method="POST", body=inner).status
    seen = [(request.body, request.headers.get("host")) for request in api.requests]
    assert (status, seen) in ((200, [(inner, HOST)]), (400, []))


@pytest.mark.parametrize("route", ["forward"], indirect=True)
def test_a_forwarded_request_gains_via(route):
    api = route.http()
    route.fetch("/", "Via: 1.1 earlier")
    assert ", ".join(api.requests[0].headers.all("via")).startswith("1.1 earlier, 1.1 ")


@pytest.mark.parametrize("route", ["forward"], indirect=True)
@pytest.mark.parametrize("method", ["OPTIONS", "TRACE"])
def test_max_forwards_counts_down(route, method):
    api = route.http()
    route.fetch("/", "Max-Forwards: 0", method=method)
    route.fetch("/", "Max-Forwards: 3", method=method)
    assert [request.headers.get("max-forwards") for request in api.requests] == ["2"]


@pytest.mark.parametrize("size", [0, 1, 300000])
def test_bodies_with_a_length_pass_both_ways(postern, route, size):
    api, body = route.http(), os.urandom(size)
    api.routes["/"] = lambda request: reply(request.body[::-1])
    assert route.fetch(method="POST", body=body).body == body[::-1]
    assert api.requests[0].headers.get("content-length") == str(size)
    (record,) = postern.ended(1)
    assert size <= record["bytes_up"] < size + 1000 and size <= record["bytes_down"] < size + 1000


@pytest.mark.parametrize("step", [1, 1000], ids=["a byte at a time", "all at once"])
def test_chunks_and_trailers_pass_both_ways(route, step):
    chunks = '5;note="a;b"\r\nhello\r\n00A\r\n big world\r\n0\r\nX-Sum: 15\r\n\r\n'
    api = route.http()
    api.routes["/"] = CHUNKED_HEAD + chunks
    wire, whole = route.open(), route.request("/", CHUNKED, method="POST") + chunks.encode()
    for at in range(0, len(whole), step):
        wire.send(whole[at:at + step])
    for message in (wire.read_response(), api.requests[0]):
        assert message.body == b"hello big world"
        assert message.trailers == [("X-Sum", "15")] and message.headers.get("x-sum") is None
    assert wire.send(route.request("/next")).read_response().status == 200


def test_a_body_that_ends_with_the_connection_arrives_whole(route):
    body = os.urandom(200000)

    def script(wire):
        wire.read_request()
        wire.send(b"HTTP/1.0 200 OK\r\n\r\n" + body)
        return wire.end_tls() if wire.tls else None

    route.scripted(script)
    response = route.fetch()
    assert response.line.startswith("HTTP/1.1 200") and response.body == body


@pytest.mark.parametrize("method, head", [
    ("HEAD", "200 OK\r\nContent-Length: 500"),
    ("HEAD", f"200 OK\r\n{CHUNKED}"),
    ("GET", "204 No Content"),
    ("GET", "304 Not Modified\r\nContent-Length: 500"),
])
def test_some_replies_never_have_a_body(route, method, head):
    api = route.http()
    api.routes["/"] = f"HTTP/1.1 {head}\r\n\r\n"
    wire = route.send(method=method)
    response = wire.read_response_head()
    assert response.status == int(head[:3])
    assert response.headers.get("content-length") == ("500" if "500" in head else None)
    assert wire.send(route.request("/next")).read_response().body.decode() == api.greeting


def test_100_continue_comes_before_the_body(postern, route):
    api = route.http()
    wire = route.send("/", "Expect: 100-continue", "Content-Length: 5", method="PUT")
    assert wire.read_response().status == 100
    assert wire.send("hello").read_response().status == 200
    assert api.requests[0].body == b"hello"
    assert_has(postern.ended(1)[0], status=200)


def test_early_hints_are_passed_on(route):
    route.http().routes["/"] = b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + reply("done")
    wire = route.send()
    assert wire.read_response().headers.get("link") == "</a>"
    assert wire.read_response().body == b"done"


def test_an_http10_client_gets_no_chunks_no_1xx_and_no_keep_alive(route):
    api = route.http()
    api.routes["/"] = "HTTP/1.1 103 Early Hints\r\n\r\n" + CHUNKED_HEAD + "2\r\nok\r\n0\r\n\r\n"
    wire = route.send("/", "Connection: keep-alive", version="1.0")
    head = wire.read_response_head()
    assert head.status == 200 and head.headers.get("transfer-encoding") is None
    assert wire.read_to_end() == b"ok"
    assert api.requests[0].line == "GET / HTTP/1.1"


def test_connection_close_is_obeyed(route):
    api = route.http()
    wire = route.open().send(route.request("/last", "Connection: close") + route.request("/more"))
    assert wire.read_response().status == 200 and wire.read_to_end() == b""
    assert [request.path for request in api.requests] == ["/last"]


def test_pipelined_requests_are_answered_in_order(postern, route):
    api, bodies = route.http(), [str(number).encode() * number for number in range(50)]
    api.routes["/"] = lambda request: reply(request.body)
    wire = route.open().send(b"".join(route.request(method="PUT", body=each) for each in bodies))
    assert [wire.read_response().body for _ in bodies] == bodies
    postern.records(len(bodies))


@pytest.mark.parametrize("route", ["forward", "port-80"], indirect=True)
def test_a_client_that_half_closes_still_gets_its_reply(route):
    api, wire = route.http(), route.send()
    wire.end_sending()
    assert wire.read_response().body.decode() == api.greeting
    assert wire.read_to_end() == b""


def test_nginx_stores_and_returns_a_file_for_curl(postern, origins, route):
    www, data = route.serve(origins.nginx(HOST)), os.urandom(8 << 20)
    options = ["--fail", f"{route.url}/file"] + ["--proxytunnel"] * (route.kind == "port-80")
    route.proxy.curl("--upload-file", "-", *options, input=data, text=False)
    assert (www.root / "file").read_bytes() == data
    assert route.proxy.curl(*options, text=False).stdout == data


def test_ranges_pass(origins, route):
    www = route.serve(origins.nginx(HOST))
    (www.root / "file").write_text("0123456789")
    one = route.fetch("/file", "Range: bytes=2-4")
    assert (one.status, one.body, one.headers.get("content-range")) == (206, b"234", "bytes 2-4/10")
    several = route.fetch("/file", "Range: bytes=0-1,-3")
    assert several.status == 206 and b"\n01\r" in several.body and b"\n789\r" in several.body
    assert route.fetch("/file", "Range: bytes=10-").status == 416
