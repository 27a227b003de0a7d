"""The servers of one test. Each name gets a loopback address of its own."""

from contextlib import ExitStack

from .dns_server import DnsServer
from .git_origin import GitOrigin
from .http_origin import HttpOrigin
from .namespaces import DNS_ADDRESS
from .nginx_origin import NginxOrigin
from .program import Program
from .tcp_origin import TcpOrigin


class Origins(ExitStack):
    """`hosts` maps each name to its address. Every server has `name` and `address`.

    A `certificate` is a file from Authority.issue(); the default is a good one from `ca`.
    """

    def __init__(self, folder, ca):
        super().__init__()
        self.ca, self.hosts = ca, {}
        self._folder = folder

    def address(self, name):
        """The name's address. Nothing listens there until a server is started."""
        return self.hosts.setdefault(name, f"127.0.0.{100 + len(self.hosts)}")

    def http(self, name="api.example.test", ports=(80,), tls_ports=(443,), certificate=None):
        """A recording HTTP/1.1 server."""
        return self._keep(HttpOrigin(name, self.address(name), ports, tls_ports,
                                     certificate or self.ca.issue(name)))

    def tcp(self, name, port, script, tls=False):
        """A server that calls `script(wire)` for each connection."""
        ports, tls_ports = ([], [port]) if tls else ([port], [])
        return self._keep(TcpOrigin(name, self.address(name), script, ports, tls_ports,
                                    self.ca.issue(name) if tls else None))

    def nginx(self, name="www.example.test", directives=""):
        """nginx, with `directives` in its server block."""
        return self._keep(NginxOrigin(name, self.address(name), self.ca.issue(name),
                                      self._folder / name, directives))

    def git(self, name="git.example.test"):
        """A recording git server, at http:// and https://NAME/app.git."""
        return self._keep(GitOrigin(name, self.address(name), self.ca.issue(name),
                                    self._folder / name))

    def program(self, *command):
        """Any server, which the command tells where to listen. See lab/program.py."""
        program = self._keep(Program(command))
        assert program.line() == "ready"
        return program

    def dns(self, port=53, records=None):
        """A DNS server that knows `records`, or else `hosts`. On port 53 it is the system's."""
        return self._keep(DnsServer(DNS_ADDRESS, port, self.hosts if records is None else records))

    def _keep(self, server):
        self.callback(server.stop)
        return server
