"""The ways in which Postern comes to read a request, so that one test covers them all."""

HOST = "api.example.test"
ROUTES = ("forward", "port-80", "intercept")


class Route:
    """A proxy that allows HOST, reached as a forward proxy, by CONNECT to 80, or inside TLS.

    Start an origin with http() or scripted(). Each open() is then a new client connection.
    """

    def __init__(self, kind, postern, origins):
        assert kind in ROUTES
        self.kind, self.tls = kind, kind == "intercept"
        self.port = 443 if self.tls else 80
        self.url = f"{'https' if self.tls else 'http'}://{HOST}"
        self.proxy = None
        self._postern, self._origins = postern, origins

    def http(self, **policy):
        return self.serve(self._origins.http(HOST), **policy)

    def scripted(self, script):
        return self.serve(self._origins.tcp(HOST, self.port, script, self.tls))

    def serve(self, origin, **policy):
        self.proxy = self._postern.serve(**{"allow": [{"match": HOST, "inspect": True}]} | policy)
        return origin

    def open(self):
        if self.kind == "forward":
            return self.proxy.dial()
        return self.proxy.tls(HOST) if self.tls else self.proxy.tunnel(HOST, 80)

    def target(self, path):
        return self.url + path if self.kind == "forward" else path

    def request(self, path="/", *fields, method="GET", version="1.1", body=None):
        """The bytes of a request. A `body` comes with its Content-Length."""
        if body is not None:
            fields += (f"Content-Length: {len(body)}",)
        lines = [f"{method} {self.target(path)} HTTP/{version}", f"Host: {HOST}", *fields, "", ""]
        return "\r\n".join(lines).encode("latin-1") + (body or b"")

    def send(self, *arguments, **options):
        """Sends request(...) on a new connection, and returns that."""
        return self.open().send(self.request(*arguments, **options))

    def fetch(self, *arguments, **options):
        return self.send(*arguments, **options).read_response()
