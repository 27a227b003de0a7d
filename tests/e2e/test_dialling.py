"""Reaching origins that are slow, or have addresses of both families."""

import socket

import pytest

from lab import http2
from lab.proxy import connect_request
from lab.refusals import assert_has

HOST = "api.example.test"


@pytest.fixture
def silent_port():
    """Makes an address take no more connections, and refuse none: its queue is full."""
    sockets = []

    def start(address, port=80):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        sockets.append(socket.create_server((address, port), family=family, backlog=0))
        sockets.append(socket.create_connection((address, port)))
    yield start
    for each in sockets:
        each.close()


def test_an_ipv6_address_that_hangs_gives_way_to_ipv4(postern, origins, silent_port):
    api = origins.http(HOST)
    silent_port("::1")
    origins.dns(records={HOST: ["::1", api.address]})
    proxy = postern.serve(allow=[{"match": HOST, "private": True}], network={"hosts": {}})
    assert proxy.get(f"http://{HOST}/").status == 200
    assert postern.ended(1)[0]["address"] == api.address


@pytest.mark.parametrize("ignored, address", [([], "::1"), ([6], "127.0.0.100"), ([4], "::1")])
def test_ipv6_goes_first_and_neither_family_waits_for_the_other(postern, origins, ignored, address):
    origins.http(HOST)
    origins.hosts["six.test"] = "::1"
    origins.http("six.test")
    dns = origins.dns(records={HOST: ["127.0.0.100", "::1"]})
    dns.ignored = ignored
    proxy = postern.serve(allow=[{"match": HOST, "private": True}], network={"hosts": {}})
    assert proxy.get(f"http://{HOST}/").status == 200
    assert postern.ended(1)[0]["address"] == address
    assert len(dns.queries) == 2  # neither has been asked again yet


def test_a_name_in_the_hosts_file_is_not_asked_of_dns(postern, origins, dns):
    origins.hosts["localhost"] = "127.0.0.1"
    origins.http("localhost")
    name = socket.gethostname()
    proxy = postern.serve(allow=[{"match": name, "private": True}], network={"hosts": {}})
    assert proxy.get(f"http://{name}/").status == 200 and dns.queries == []


def test_a_client_that_gives_up_on_a_tunnel_ends_its_dial(postern, origins, silent_port):
    silent_port(origins.address(HOST), 22)
    wire = postern.serve(allow=[f"{HOST}:22"]).dial().send(connect_request(HOST, 22))
    postern.records(1)
    wire.close()
    assert postern.ended(1)[0]["reason"] == "client_closed"


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_a_client_that_gives_up_ends_its_dial(postern, origins, version):
    origin = origins.tcp(HOST, 443, lambda wire: wire.read_to_end())  # never shakes hands
    proxy = postern.serve(allow=[{"match": HOST, "inspect": True}])
    if version == "2":
        client = http2.connect(proxy, HOST)
        stream = client.request(HOST)
    else:
        wire = proxy.tls(HOST).send(f"GET / HTTP/1.1\r\nHost: {HOST}\r\n\r\n")
    postern.wait_until(lambda: origin.connections, "the dial")
    client.reset(stream, http2.CANCEL) if version == "2" else wire.close()
    assert_has(postern.ended(1)[0], reason="client_closed", status=None)
    origin.result()
