"""A small DNS server (RFC 1035, over UDP) that records every question."""

import ipaddress
import socket
import struct
from contextlib import suppress

from .tcp_origin import start_thread

TYPES = {4: 1, 6: 28}  # IP version to A or AAAA
NXDOMAIN = 3


class DnsServer:
    """`records` maps a name to an address, or a list of them; other names get NXDOMAIN.

    `queries` has the name in each question, in lower case. `ttl` is in seconds. Questions for
    the IP versions in `ignored` get no answer.
    """

    def __init__(self, address, port, records):
        self.endpoint = f"{address}:{port}"
        self.records, self.queries, self.ttl = records, [], 300
        self.ignored = []
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind((address, port))
        self._thread = start_thread(self._serve)

    def stop(self):
        # Linux wakes the reader, although it reports that the socket is not connected.
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()

    def _serve(self):
        while True:
            query, client = self._socket.recvfrom(4096)
            if client is None:
                return
            if answer := self._answer(query):
                self._socket.sendto(answer, client)

    def _answer(self, query):
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1:at + 1 + length].decode("latin-1").lower())
            at += 1 + length
        name, question = ".".join(labels), query[12:at + 5]
        (wanted,) = struct.unpack_from("!H", query, at + 1)
        self.queries.append(name)
        if wanted in [TYPES[version] for version in self.ignored]:
            return None
        known = self.records.get(name, [])
        addresses = map(ipaddress.ip_address, [known] if isinstance(known, str) else known)
        answers = [struct.pack("!HHHIH", 0xC00C, wanted, 1, self.ttl, len(each.packed))
                   + each.packed for each in addresses if TYPES[each.version] == wanted]
        flags = 0x8580 | (0 if name in self.records else NXDOMAIN)
        header = query[:2] + struct.pack("!HHHHH", flags, 1, len(answers), 0, 0)
        return header + question + b"".join(answers)
