"""Connections to origins: reuse, and a 502 or 504 that says what went wrong."""

import socket

import pytest

from lab import PATIENCE
from lab.namespaces import DNS_ADDRESS
from lab.proxy import ask_socks, connect_request
from lab.refusals import assert_has, assert_refusal
from lab.routes import HOST
from lab.wire import reply

OK = "HTTP/1.1 200 OK\r\n"
BAD_REPLIES = {
    "not HTTP": "SSH-2.0-OpenSSH_9.2\r\n\r\n",
    "status of two digits": "HTTP/1.1 20 OK\r\n\r\n",
    "lengths that differ": OK + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "negative length": OK + "Content-Length: -1\r\n\r\n",
    "bare CR": OK + "X-A: 1\rX-B: 2\r\nContent-Length: 0\r\n\r\n",
    "endless head": OK + "X-A: " + "a" * 70000,
    "switch that nobody asked for": "HTTP/1.1 101 Switching Protocols\r\nUpgrade: x\r\n\r\n",
}


def test_one_connection_serves_client_after_client(postern, route):
    api = route.http()
    for _ in range(5):
        with route.send() as wire:
            assert wire.read_response().status == 200
    assert len(api.connections) == 1
    assert {record["address"] for record in postern.ended(5)} == {api.address}


@pytest.mark.parametrize("route", ["intercept"], indirect=True)
def test_tls_sessions_are_resumed(origins, route):
    www = route.serve(origins.nginx(HOST, "keepalive_timeout 0;"))
    for _ in range(3):
        assert route.fetch().status == 200
    assert [entry["resumed"] for entry in www.logged(3)] == [".", "r", "r"]


def test_an_origins_close_does_not_close_the_client(route):
    api = route.http()
    api.routes["/"] = reply("bye", headers={"Connection": "close"})
    wire = route.open()
    for _ in range(2):
        assert wire.send(route.request()).read_response().body == b"bye"
    assert len(api.connections) == 2


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_connection_that_closed_while_idle_is_not_used(route, method):
    api, wire = route.http(), route.send()
    assert wire.read_response().status == 200
    api.hang_up()
    api.result()
    assert wire.send(route.request(method=method, body=b"a")).read_response().status == 200
    assert len(api.requests) == 2


def test_bytes_after_a_reply_are_not_the_next_reply(route):
    api = route.http()
    api.routes["/"] = reply("first") + reply("planted")
    assert route.fetch().body == b"first"
    assert route.fetch("/next").body.decode() == api.greeting


def test_an_abandoned_reply_does_not_reach_the_next_client(route):
    api = route.http()
    api.routes["/"] = OK + "Content-Length: 1000\r\n\r\nthe start"
    with route.send() as wire:
        assert wire.read_response_head().status == 200
    assert route.fetch("/next").body.decode() == api.greeting
    assert len(api.connections) == 2


@pytest.mark.parametrize("method, retried", [("GET", True), ("POST", False), ("PATCH", False)])
def test_only_an_idempotent_request_is_sent_again(route, method, retried):
    seen = []

    def answer_once_then_close(wire):
        seen.append(wire.read_request().path)
        seen.append(wire.send(reply("ok")).read_request().path)

    route.scripted(answer_once_then_close)
    assert route.fetch("/first").status == 200
    response = route.fetch("/second", method=method)
    if retried:
        assert response.status == 200 and seen == ["/first", "/second", "/second"]
    else:
        assert_refusal(response, 502, "origin_closed")
        assert seen == ["/first", "/second"]


def test_an_origin_that_closes_without_a_reply(route):
    origin = route.scripted(lambda wire: wire.read_request())
    assert_refusal(route.fetch(), 502, "origin_closed", HOST, route.port)
    assert len(origin.connections) == 1


def test_a_malformed_reply(route):
    api = route.http()
    for number, text in enumerate(BAD_REPLIES.values()):
        api.routes[f"/{number}"] = text
    responses = {name: route.fetch(f"/{number}") for number, name in enumerate(BAD_REPLIES)}
    assert [name for name, response in responses.items() if response.status != 502] == []
    for response in responses.values():
        assert_refusal(response, 502, "bad_response")


def test_a_closed_port(postern, origins, route):
    route.serve(origins.address(HOST))
    assert_refusal(route.fetch(), 502, "connect_failed", HOST, route.port)
    assert_has(postern.ended(1)[0], verdict="allow", reason="connect_failed", status=502)


def test_a_closed_port_behind_a_tunnel(postern, origins):
    origins.address(HOST)
    proxy = postern.serve(allow=[f"{HOST}:5432"])
    wire = proxy.dial().send(connect_request(HOST, 5432))
    assert_refusal(wire.read_response(), 502, "connect_failed", HOST, 5432)
    assert wire.has_ended()
    assert ask_socks(proxy.dial(), HOST, 5432) == 5


@pytest.mark.parametrize("route", ["intercept"], indirect=True)
def test_an_origin_that_does_not_speak_tls(origins, route):
    route.serve(origins.tcp(HOST, 443, lambda wire: wire.send(reply("plain")).read_to_end()))
    assert_refusal(route.fetch(), 502, "tls_failed", HOST, 443)


def test_nothing_waits_for_ever(postern, origins):
    """One test for all of the timeouts, so that they pass side by side."""
    api = origins.http("www.example.test")
    origins.tcp(HOST, 443, lambda wire: wire.read_to_end())
    with socket.socket(type=socket.SOCK_DGRAM) as silent_dns:
        silent_dns.bind((DNS_ADDRESS, 53))
        proxy = postern.serve(allow=[{"match": "*.example.test", "inspect": True}])
        waiting = {
            "half a head": proxy.dial().send(f"GET http://{api.name}/ HTTP/1.1\r\nHo"),
            "no handshake": proxy.tls(HOST).send(f"GET / HTTP/1.1\r\nHost: {HOST}\r\n\r\n"),
            "no answer": proxy.dial().send(
                "GET http://slow.example.test/ HTTP/1.1\r\nHost: slow.example.test\r\n\r\n"),
            "half a greeting": proxy.dial().send(b"\5"),
            "half a hello": proxy.tunnel(HOST, 443).send(b"\x16\3\1"),
        }
        for wire in waiting.values():
            wire.socket.settimeout(2 * PATIENCE)
        assert proxy.get(f"http://{api.name}/").status == 200
        assert_refusal(waiting["no handshake"].read_response(), 504, "timeout", HOST, 443)
        assert waiting["no answer"].read_response().json()["reason"] in ("timeout", "dns_failed")
        assert_refusal(waiting["half a head"].read_response(), 408, "request_timeout")
        assert waiting["half a greeting"].has_ended() and waiting["half a hello"].has_ended()
