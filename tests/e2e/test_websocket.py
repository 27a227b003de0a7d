"""WebSocket: rules and injection on the handshake, then frames both ways."""

import pytest

from lab.refusals import assert_has, assert_refusal
from lab.wire import reply

HOST = "api.example.test"
UPGRADE = ("Connection: keep-alive, Upgrade", "Upgrade: WebSocket")
SWITCH = "HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"

SERVER = """
import asyncio, ssl, sys, websockets
async def echo(peer, _):
    print(peer.request_headers.get("Authorization"), flush=True)
    await peer.send("hello")
    async for message in peer:
        await peer.send(message[::-1])
async def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(sys.argv[2])
    await websockets.serve(echo, sys.argv[1], 80, max_size=None)
    await websockets.serve(echo, sys.argv[1], 443, ssl=tls, max_size=None)
    print("ready", flush=True)
    await asyncio.Future()
asyncio.run(main())
"""

CLIENT = """
import asyncio, os, sys, websockets
async def main():
    async with websockets.connect(sys.argv[1], max_size=None) as server:
        assert await server.recv() == "hello"
        for message in ("text", os.urandom(5 << 20)):
            await server.send(message)
            assert await server.recv() == message[::-1]
        await (await server.ping())
    print(server.close_code)
asyncio.run(main())
"""


@pytest.mark.parametrize("scheme, token", [("wss", "Bearer made-up"), ("ws", "None")])
def test_a_real_client_and_server(postern, origins, ca, scheme, token):
    address = origins.address(HOST)
    server = origins.program("/usr/bin/python3", "-c", SERVER, address, ca.issue(HOST))
    done = postern("run", "--policy", postern.policy(), "--secret", f"TOKEN={HOST}/chat", "python3",
                   "-c", CLIENT, f"{scheme}://{HOST}/chat", env={"TOKEN": "made-up"})
    assert (done.stdout, server.line()) == ("1000\n", token)
    record = postern.ended(1)[0]
    assert_has(record, status=101, path="/chat", reason="listed")
    assert min(record["bytes_up"], record["bytes_down"]) > 5 << 20


def test_bytes_beside_the_handshake_arrive(route):
    def script(wire):
        assert wire.read_request().headers.get("upgrade") == "websocket"
        wire.send(SWITCH + "first ")
        wire.send(wire.read(5)[::-1])

    route.scripted(script)
    wire = route.send("/", *UPGRADE).send("early")
    assert wire.read_response_head().headers.get("upgrade") == "websocket"
    assert wire.read(11) == b"first ylrae"


def test_a_handshake_is_ruled_like_any_request(route):
    api = route.http(deny=[f"{HOST}/chat"])
    assert_refusal(route.fetch("/chat", *UPGRADE), 403, "deny_rule", HOST, route.port)
    assert api.requests == []


def test_after_a_declined_handshake_requests_are_still_read(route):
    api = route.http(deny=[f"{HOST}/admin"])
    api.routes["/chat"] = reply(status=426)
    wire = route.send("/chat", *UPGRADE)
    assert wire.read_response().status == 426
    assert wire.send(route.request("/admin")).read_response().status == 403


@pytest.mark.parametrize("asked, answer", [
    ((), SWITCH),
    (("Connection: Upgrade", "Upgrade: h2c"), SWITCH),
    (UPGRADE, SWITCH.replace("websocket", "h2c")),
])
def test_no_other_switch_is_passed(route, asked, answer):
    api = route.http()
    api.routes["/"] = answer
    assert_refusal(route.fetch("/", *asked), 502, "bad_response", HOST, route.port)
    assert api.requests[0].headers.get("upgrade") == ("websocket" if asked == UPGRADE else None)
