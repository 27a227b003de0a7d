"""An HTTPS API on loopback that wants $API_TOKEN. Prints its port once it listens.

Usage: server.py CERTIFICATE KEY RECORD. Each request's Authorization is written to RECORD.
"""

import os
import ssl
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Api(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        authorization = self.headers.get("Authorization", "")
        Path(sys.argv[3]).write_text(authorization + "\n")
        accepted = authorization == f"Bearer {os.environ['API_TOKEN']}"
        body = b"Welcome: the token is right.\n" if accepted else b"The token is wrong.\n"
        self.send_response(HTTPStatus.OK if accepted else HTTPStatus.UNAUTHORIZED)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the server's own log out of the demonstration."""


def main() -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[1], sys.argv[2])
    server = HTTPServer(("127.0.0.1", 0), Api)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
