"""An HTTP/1.1 origin that records what it is sent, and echoes none of it."""

from .tcp_origin import TcpOrigin
from .wire import reply


class HttpOrigin(TcpOrigin):
    """Answers 200 with "hello from NAME\\n" (`greeting`), and keeps connections open.

    `requests` has each wire.Request, recorded before it is answered. `routes[path]` replaces the
    answer: the bytes to send (see wire.reply), or a function from the request to them.
    """

    def __init__(self, name, address, ports, tls_ports, certificate):
        self.requests, self.routes = [], {}
        self.greeting = f"hello from {name}\n"
        super().__init__(name, address, self._converse, ports, tls_ports, certificate)

    def answer(self, request):
        whole = reply(self.greeting)
        return whole[:-len(self.greeting)] if request.method == "HEAD" else whole

    def _converse(self, wire):
        while True:
            request = wire.read_request_head()
            if request.headers.get("expect") == "100-continue":
                wire.send("HTTP/1.1 100 Continue\r\n\r\n")
            self.requests.append(wire.read_body(request))
            answer = self.routes.get(request.path, self.answer)
            wire.send(answer(request) if callable(answer) else answer)
            if request.line.endswith("1.0") or "close" in request.headers.all("connection"):
                return wire.end_tls() if wire.tls else None
