"""HTTP/2 frame by frame, for a client or an origin that misbehaves on purpose."""

import struct
from collections import namedtuple

from hpack import Decoder, Encoder

from .certificates import client_context

DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = (
    0, 1, 3, 4, 6, 7, 8, 9)
END_STREAM, ACK, END_HEADERS = 1, 1, 4
NO_ERROR, PROTOCOL_ERROR, INTERNAL_ERROR, REFUSED_STREAM, CANCEL = 0, 1, 2, 7, 8
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
FRAME_MAX = 16384

# `fields` is a HEADERS frame's list of pairs, and `code` a RST_STREAM's or GOAWAY's.
Frame = namedtuple("Frame", "kind flags stream payload fields code")
Answer = namedtuple("Answer", "heads body reset")


def frame(kind, flags, stream, payload=b""):
    return struct.pack("!I", len(payload))[1:] + struct.pack("!BBI", kind, flags, stream) + payload


class Peer:
    """One end of a connection. It opens no window unless told to."""

    def __init__(self, wire, is_client):
        self.wire, self._encoder, self._decoder = wire, Encoder(), Decoder(1 << 24)
        self._next_stream = 1
        if not is_client:
            assert wire.read(len(PREFACE)) == PREFACE
        wire.send(PREFACE * is_client + frame(SETTINGS, 0, 0))

    def head(self, stream, fields, end=True):
        """The frames of a field block, to be sent in the order in which they were made."""
        block = self._encoder.encode(fields)
        parts = [block[at:at + FRAME_MAX] for at in range(0, len(block), FRAME_MAX)]
        return b"".join(
            frame(CONTINUATION if index else HEADERS,
                  END_STREAM * (end and not index) | END_HEADERS * (index == len(parts) - 1),
                  stream, part) for index, part in enumerate(parts))

    def new_stream(self):
        self._next_stream += 2
        return self._next_stream - 2

    def request(self, host, path="/", *fields, method="GET", end=True):
        """Sends a request's head, and returns its stream."""
        stream = self.new_stream()
        self.wire.send(self.head(stream, request_fields(host, path, method) + list(fields), end))
        return stream

    def send(self, kind, flags, stream, payload=b""):
        self.wire.send(frame(kind, flags, stream, payload))

    def reset(self, stream, code):
        self.send(RST_STREAM, 0, stream, struct.pack("!I", code))

    def open_window(self, stream, size):
        self.send(WINDOW_UPDATE, 0, stream, struct.pack("!I", size))

    def read(self, *kinds):
        """The next frame of one of these kinds."""
        while True:
            size, kind, flags, stream = struct.unpack("!IBBI", b"\0" + self.wire.read(9))
            payload = self.wire.read(size)
            is_block = kind == HEADERS and flags & END_HEADERS
            fields = self._decoder.decode(payload) if is_block else None
            at = {RST_STREAM: 0, GOAWAY: 4}.get(kind)
            code = None if at is None else int.from_bytes(payload[at:at + 4], "big")
            if kind in kinds:
                return Frame(kind, flags, stream, payload, fields, code)

    def answer(self, stream):
        """Reads until the stream ends. `heads` are dictionaries, the trailers among them."""
        heads, body = [], b""
        while True:
            got = self.read(HEADERS, DATA, RST_STREAM)
            if got.stream != stream:
                continue
            heads += [dict(got.fields)] if got.kind == HEADERS else []
            body += got.payload if got.kind == DATA else b""
            if got.kind == RST_STREAM or got.flags & END_STREAM:
                return Answer(heads, body, got.code)


def request_fields(host, path="/", method="GET"):
    return [(":method", method), (":scheme", "https"), (":authority", host), (":path", path)]


def connect(proxy, host):
    """A client inside intercepted TLS."""
    context = client_context(proxy.bundle)
    context.set_alpn_protocols(["h2"])
    return Peer(proxy.tunnel(host, 443).start_tls(context, host), is_client=True)


def start_origin(origins, host, script):
    """An origin on port 443 that speaks only HTTP/2, and calls `script(peer)` on a connection."""
    origin = origins.tcp(host, 443, lambda wire: script(Peer(wire, is_client=False)), tls=True)
    origin.offer_protocols("h2")
    return origin
