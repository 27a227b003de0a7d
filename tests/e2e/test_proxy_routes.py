"""One port takes proxy requests, CONNECT and SOCKS5, and gives each the same verdict."""

import socket

import pytest

from lab.proxy import ask_socks, connect_request, read_socks_reply, socks_request
from lab.refusals import assert_has, assert_refusal


@pytest.fixture
def api(origins):
    return origins.http()


@pytest.fixture
def other(origins):
    return origins.http("other.example.test", ports=(80, 8080))


@pytest.fixture
def proxy(postern, api, other):
    return postern.serve(allow=[api.name, "*.open.test"], deny=["secret.open.test"])


@pytest.mark.parametrize("scheme, options, url, expected", [
    ("http", [], "http", dict(via="http", port=80, method="GET", path="/a", status=200)),
    ("http", ["-p"], "http", dict(via="connect", port=80, method="GET", path="/a", status=200)),
    ("socks5h", [], "http", dict(via="socks5", port=80, method="GET", path="/a", status=200)),
    ("http", [], "https", dict(via="connect", port=443, method=None, path=None)),
    ("socks5h", [], "https", dict(via="socks5", port=443, method=None, path=None)),
])
def test_curl_gets_through_and_is_logged(postern, proxy, api, scheme, options, url, expected):
    done = proxy.curl(*options, f"{url}://{api.name}/a?key=private", scheme=scheme)
    assert done.stdout == api.greeting
    assert [request.target for request in api.requests] == ["/a?key=private"]
    proxy.process.stop()
    (record,) = postern.records(1)
    assert_has(record, host=api.name, address=api.address, verdict="allow", reason="listed",
               rule=api.name, credential=None, **expected)
    assert record["bytes_down"] >= len(api.greeting) and "private" not in str(record)


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("inspect", [False, True])
def test_git_clones_and_pushes(postern, origins, scheme, inspect):
    git = origins.git()
    proxy = postern.serve(allow=[{"match": git.name, "inspect": inspect}])
    postern.env |= {"all_proxy": f"http://{proxy.address}", "GIT_SSL_CAINFO": proxy.bundle}
    # Past 1 MiB, git sends its pack in chunks.
    postern.execute("sh", "-ec", f"""
        git clone {scheme}://{git.name}/app.git .
        head -c 3000000 /dev/urandom >large
        git add large
        git -c user.name=Tester -c user.email=tester@example.test commit -m Add
        git push""")
    assert git.git("rev-parse", "main") == postern.execute("git", "rev-parse", "HEAD").stdout


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("inspect", [False, True])
def test_python_gets_through(postern, api, scheme, inspect):
    proxy = postern.serve(allow=[{"match": api.name, "inspect": inspect}])
    program = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())"
    done = postern.execute("python3", "-c", program, f"{scheme}://{api.name}/", env={
        f"{scheme}_proxy": f"http://{proxy.address}", "SSL_CERT_FILE": proxy.bundle})
    assert done.stdout == api.greeting + "\n"


@pytest.mark.parametrize("host, port, reason", [
    ("other.example.test", 80, "unlisted"),
    ("api.example.test", 8080, "unlisted"),
    ("sub.api.example.test", 80, "unlisted"),
    ("open.test", 80, "unlisted"),
    ("secret.open.test", 80, "deny_rule"),
    ("127.0.0.100", 80, "unlisted"),
])
def test_every_route_denies_alike(postern, proxy, api, other, host, port, reason):
    forward = assert_refusal(proxy.get(f"http://{host}:{port}/"), 403, reason, host, port)
    assert forward["error"] == "denied by postern"

    wire = proxy.dial().send(connect_request(host, port))
    connect = assert_refusal(wire.read_response(), 403, reason, host, port)
    assert connect["error"] == forward["error"] and wire.has_ended()

    wire = proxy.dial()
    assert ask_socks(wire, host, port) == 2 and wire.has_ended()

    records = postern.records(3, "--denied")
    assert {record["via"] for record in records} == {"http", "connect", "socks5"}
    for record in records:
        assert_has(record, host=host, port=port, verdict="deny", reason=reason)
    assert api.connections == other.connections == []


@pytest.mark.parametrize("scheme", ["http", "socks5h"])
def test_curl_is_refused_a_tls_tunnel(postern, proxy, other, scheme):
    done = proxy.curl(f"https://{other.name}/", scheme=scheme, status=None)
    assert done.returncode != 0 and ("403" if scheme == "http" else "(2)") in done.stderr
    assert_has(postern.ended(1)[0], host=other.name, port=443, verdict="deny", reason="unlisted")
    assert other.connections == []


def test_a_denial_says_how_to_allow_the_host(proxy, other):
    response = proxy.get(f"http://{other.name}/")
    assert f"postern allow {other.name}" in response.json()["remedy"]
    assert "http_request_denied" in response.headers.get("proxy-status")


def test_a_denied_head_request_gets_no_body(proxy, other):
    wire = proxy.dial().send(
        f"HEAD http://{other.name}/ HTTP/1.1\r\nHost: {other.name}\r\nConnection: close\r\n\r\n")
    assert wire.read_response_head().status == 403
    assert wire.read_to_end() == b""


def test_each_request_of_a_connection_is_decided(proxy, api, other):
    wire = proxy.dial()
    for origin, status in ((api, 200), (other, 403)):
        wire.send(f"GET http://{origin.name}/ HTTP/1.1\r\nHost: {origin.name}\r\n\r\n")
        assert wire.read_response().status == status
    assert len(api.requests) == 1 and other.connections == []


def test_one_connection_may_visit_several_origins(postern, api, other):
    wire = postern.serve(allow=[api.name, f"{other.name}:*"]).dial()
    for origin, port in ((api, 80), (other, 80), (other, 8080), (api, 80)):
        wire.send(f"GET http://{origin.name}:{port}/ HTTP/1.1\r\nHost: {origin.name}\r\n\r\n")
        assert wire.read_response().body.decode() == origin.greeting
    assert [request.peer.socket.getsockname()[1] for request in other.requests] == [80, 8080]
    assert other.requests[1].headers.get("host") == f"{other.name}:8080"


def test_the_target_decides_and_replaces_host(proxy, api, other):
    wire = proxy.dial().send(f"GET http://{api.name}/ HTTP/1.1\r\nHost: {other.name}\r\n\r\n")
    assert wire.read_response().status == 200
    assert api.requests[0].headers.get("host") == api.name
    wire.send(f"GET http://{other.name}/ HTTP/1.1\r\nHost: {api.name}\r\n\r\n")
    assert_refusal(wire.read_response(), 403, "unlisted", other.name)


def test_an_https_target_is_fetched_over_tls(postern, proxy, api, other):
    wire = proxy.dial().send(f"GET https://{api.name}/ HTTP/1.1\r\nHost: {api.name}\r\n\r\n")
    assert wire.read_response().body == api.greeting.encode()
    assert_has(postern.ended(1)[0], host=api.name, port=443, status=200)
    wire.send(f"GET https://{other.name}/ HTTP/1.1\r\nHost: {other.name}\r\n\r\n")
    assert_refusal(wire.read_response(), 403, "unlisted", other.name)


def test_letter_case_and_a_trailing_dot_do_not_matter(postern, proxy, api):
    assert proxy.get("http://API.Example.TEST./").status == 200
    assert_refusal(proxy.get("http://SECRET.open.test./"), 403, "deny_rule", "secret.open.test")
    assert {record["host"] for record in postern.records(2)} == {api.name, "secret.open.test"}


@pytest.mark.parametrize("method, rest, forwarded", [
    ("GET", "", "/"), ("GET", "?a=b", "/?a=b"), ("OPTIONS", "", "*")])
def test_an_empty_path_is_filled_in(proxy, api, method, rest, forwarded):
    wire = proxy.dial().send(f"{method} http://{api.name}{rest} HTTP/1.1\r\nHost: x.test\r\n\r\n")
    assert wire.read_response().status == 200
    assert api.requests[0].target == forwarded


def test_bytes_behind_a_refused_connect_are_not_a_request(proxy, api, other):
    behind = f"GET http://{api.name}/ HTTP/1.1\r\nHost: {api.name}\r\n\r\n".encode()
    wire = proxy.dial().send(connect_request(other.name, 443) + behind)
    assert wire.read_response().status == 403
    assert wire.has_ended() and api.connections == []


def test_a_denied_upload_still_gets_its_explanation(postern, proxy, other):
    """Closing at once, with the body unread, would reset the connection under the reply."""
    postern.write("large", bytes(4 << 20))
    done = proxy.curl("-H", "Expect:", "--data-binary", "@large", f"http://{other.name}/")
    assert "denied by postern" in done.stdout


def test_connects_reply_has_no_framing(proxy, api):
    response = proxy.dial().send(connect_request(api.name, 443)).read_response_head()
    assert response.status == 200
    assert response.headers.all("content-length") + response.headers.all("transfer-encoding") == []


@pytest.mark.parametrize("step", [1, 1000], ids=["a byte at a time", "all at once"])
def test_a_socks_client_need_not_wait_for_replies(proxy, api, step):
    whole = (b"\5\2\2\0" + socks_request(api.name, 80)
             + f"GET / HTTP/1.1\r\nHost: {api.name}\r\n\r\n".encode())
    wire = proxy.dial()
    for at in range(0, len(whole), step):
        wire.send(whole[at:at + step])
    assert wire.read(2) == b"\5\0" and read_socks_reply(wire) == 0
    assert wire.read_response().body.decode() == api.greeting


def test_socks_takes_an_address_that_a_rule_names(postern, api):
    wire = postern.serve(allow=[f"{api.address}:80"]).dial()
    assert wire.send(b"\5\1\0").read(2) == b"\5\0"
    assert read_socks_reply(wire.send(b"\5\1\0\1" + socket.inet_aton(api.address) + b"\0\x50")) == 0
    assert wire.send(f"GET / HTTP/1.1\r\nHost: {api.address}\r\n\r\n").read_response().status == 200


def test_socks_refuses_what_it_does_not_do(proxy, api):
    wire = proxy.dial()
    assert wire.send(b"\5\1\1").read(2) == b"\5\xff" and wire.has_ended()  # GSSAPI alone
    for command in (2, 3):  # BIND and UDP ASSOCIATE
        wire = proxy.dial()
        assert ask_socks(wire, api.name, 80, command) == 7 and wire.has_ended()
    wire = proxy.dial()
    assert wire.send(b"\5\1\0" b"\5\1\0\7").read(2) == b"\5\0"
    assert read_socks_reply(wire) == 8 and wire.has_ended()
    assert api.connections == []


@pytest.mark.parametrize("host, port", [
    ("api.example.test\0.open.test", 443), ("a\r\nb.open.test", 443), ("", 443),
    ("a..open.test", 443), ("a.open.test", 0)])
def test_socks_refuses_a_malformed_destination(proxy, dns, host, port):
    wire = proxy.dial()
    assert ask_socks(wire, host, port) != 0 and wire.has_ended()
    assert dns.queries == []
