"""A malformed, ambiguous or oversized request gets a 4xx and a close, and troubles no one else."""

from contextlib import suppress

import pytest

from lab.refusals import assert_refusal
from lab.routes import HOST

GET, POST = "GET {target} HTTP/1.1|Host: {host}|", "POST {target} HTTP/1.1|Host: {host}|"
CHUNKED = POST + "Transfer-Encoding: chunked||"
REASONS = {400: "bad_request", 414: "target_too_long", 431: "head_too_large"}

# "|" stands for CRLF.
BAD_HEADS = {
    "no version": "GET {target}|Host: {host}||",
    "version in lower case": "GET {target} http/1.1|Host: {host}||",
    "version with two digits": "GET {target} HTTP/1.10|Host: {host}||",
    "two spaces": "GET  {target} HTTP/1.1|Host: {host}||",
    "tab in the line": "GET\t{target} HTTP/1.1|Host: {host}||",
    "space in the target": "GET {target}a b HTTP/1.1|Host: {host}||",
    "NUL in the target": "GET {target}a\0b HTTP/1.1|Host: {host}||",
    "CR in the target": "GET {target}a\rb HTTP/1.1|Host: {host}||",
    "fragment": "GET {target}a#b HTTP/1.1|Host: {host}||",
    "relative target": "GET index.html HTTP/1.1|Host: {host}||",
    "asterisk for GET": "GET * HTTP/1.1|Host: {host}||",
    "method that is no token": "G(T {target} HTTP/1.1|Host: {host}||",
    "no Host": "GET {target} HTTP/1.1||",
    "two Hosts": GET + "Host: {host}||",
    "Host with a space": "GET {target} HTTP/1.1|Host: {host} x||",
    "Host with userinfo": "GET {target} HTTP/1.1|Host: user@{host}||",
    "space before a colon": GET + "X-A : 1||",
    "no colon": GET + "X-A||",
    "empty name": GET + ": 1||",
    "folded line": GET + "X-A: 1| 2||",
    "space before the first field": "GET {target} HTTP/1.1| Host: {host}||",
    "bare LF": GET + "X-A: 1\nX-B: 2||",
    "bare CR": GET + "X-A: 1\rX-B: 2||",
    "NUL in a value": GET + "X-A: 1\0002||",
    "length and chunks": POST + "Content-Length: 5|Transfer-Encoding: chunked||0||",
    "lengths that differ": POST + "Content-Length: 1|Content-Length: 2||ab",
    "list of lengths": POST + "Content-Length: 1, 2||ab",
    "signed length": POST + "Content-Length: +2||ab",
    "negative length": POST + "Content-Length: -1||",
    "hexadecimal length": POST + "Content-Length: 0x2||ab",
    "empty length": POST + "Content-Length:||",
    "length that overflows": POST + "Content-Length: 18446744073709551618||ab",
    "chunked is not last": POST + "Transfer-Encoding: chunked, gzip||0||",
    "chunked twice": POST + "Transfer-Encoding: chunked|Transfer-Encoding: chunked||0||",
    "unknown coding": POST + "Transfer-Encoding: xchunked||0||",
    "chunks in HTTP/1.0": CHUNKED.replace("1.1", "1.0") + "0||",
}
TOO_LARGE = {
    "long target": (414, "GET {target}" + "a" * 17000 + " HTTP/1.1|Host: {host}||"),
    "endless target": (414, "GET {target}" + "a" * 70000),
    "long field": (431, GET + "X-A: " + "a" * 66000 + "||"),
    "endless field": (431, GET + "X-A: " + "a" * 70000),
    "many fields": (431, GET + "X-A: 1|" * 257 + "|"),
}
BAD_BODIES = {
    "size that is no number": "zz|ab|0||",
    "size with a prefix": "0x2|ab|0||",
    "signed size": "-2|ab|0||",
    "size that overflows": "10000000000000002|ab|0||",
    "bare LF after the size": "2\nab|0||",
    "bare LF in an extension": "2;a\nb|ab|0||",
    "more data than the size": "2|abc|0||",
    "endless extension": "2;" + "a" * 70000,
    "malformed trailer": "2|ab|0|X-A : 1||",
    "endless trailer": "2|ab|0|X-A: " + "a" * 70000,
}
BAD_DESTINATIONS = [
    "GET / HTTP/1.1", "GET http://user@{host}/ HTTP/1.1", "GET http://x.test\\@{host}/ HTTP/1.1",
    "GET ftp://{host}/ HTTP/1.1", "GET http:///a HTTP/1.1", "GET http://{host}:0/ HTTP/1.1",
    "GET http://{host}:65616/ HTTP/1.1", "GET http://{host}%00.x.test/ HTTP/1.1",
    "GET http://[::1/ HTTP/1.1", "CONNECT {host} HTTP/1.1", "CONNECT {host}: HTTP/1.1",
    "CONNECT {host}:+443 HTTP/1.1", "CONNECT {host}:443/a HTTP/1.1",
    "CONNECT http://{host}:443 HTTP/1.1", "CONNECT user@{host}:443 HTTP/1.1",
]


def check_all(route, cases):
    """Sends each (name, status, text) to one proxy, beside a client that must not notice."""
    api, bystander = route.http(), route.send("/before")
    assert bystander.read_response().status == 200
    failures = []
    for name, status, text in cases:
        wire = route.open()
        wire.send(text.format(target=route.target("/"), host=HOST).replace("|", "\r\n"))
        try:
            assert_refusal(wire.read_response(), status, REASONS[status])
            assert wire.has_ended()
        except (AssertionError, EOFError, OSError) as failure:
            failures.append(f"{name}: {failure!r:.120}")
    assert not failures, "\n".join(failures)
    assert bystander.send(route.request("/after")).read_response().status == 200
    assert [request.path for request in api.requests] == ["/before", "/after"]


def test_a_malformed_head(route):
    check_all(route, [(name, 400, text) for name, text in BAD_HEADS.items()])


def test_an_oversized_head(route):
    check_all(route, [(name, *case) for name, case in TOO_LARGE.items()])


def test_a_malformed_chunk(route):
    check_all(route, [(name, 400, CHUNKED + text) for name, text in BAD_BODIES.items()])


@pytest.mark.parametrize("route", ["forward"], indirect=True)
def test_a_malformed_destination(route):
    check_all(route, [(line, 400, line + "|Host: {host}||") for line in BAD_DESTINATIONS])


def test_a_head_within_the_limits_passes(route):
    api = route.http()
    fields = [f"X-{number}: {'a' * 150}" for number in range(250)]
    assert route.fetch("/" + "a" * 16000, *fields).status == 200
    assert len(api.requests[0].target) == 16001 and len(api.requests[0].headers) > 250


def test_a_trailer_cannot_bring_a_field_of_the_head(route):
    api = route.http()
    wire = route.send("/", "Transfer-Encoding: chunked", method="POST")
    wire.send("0\r\nHost: other.test\r\nContent-Length: 5\r\n\r\n")
    status = wire.read_response().status
    assert (status, [request.trailers for request in api.requests]) in ((200, [[]]), (400, []))


@pytest.mark.parametrize("route", ["forward"], indirect=True)
def test_clients_that_leave_at_any_byte_do_no_harm(route):
    route.http()
    inside = (CHUNKED + "1|a|0||").format(target="/", host=HOST).replace("|", "\r\n")
    for opening in (f"CONNECT {HOST}:80 HTTP/1.1\r\nHost: {HOST}\r\n\r\n",
                    f"\5\1\0\5\1\0\3{chr(len(HOST))}{HOST}\0\x50"):
        for length in range(len(opening + inside) + 1):
            route.open().send((opening + inside)[:length]).close()
            with suppress(ConnectionError):
                route.open().send((opening + inside)[:length]).reset()
    assert route.fetch().status == 200
