"""An origin that runs a script on each connection."""

import socket
import threading
from contextlib import suppress

from . import PATIENCE, wait_until
from .certificates import server_context
from .wire import Wire


class TcpOrigin:
    """Calls `script(wire)` in a thread for each connection, then closes it.

    `connections` has a Wire for each one accepted. `results` has what each script returned, or
    the OSError or EOFError that ended it. Any other exception fails the test.
    """

    def __init__(self, name, address, script, ports, tls_ports, certificate):
        self.name, self.address = name, address
        self.connections, self.results = [], []
        self._script = script
        self._tls = server_context(certificate) if tls_ports else None
        if self._tls:
            self._tls.sni_callback = lambda peer, name, _: setattr(peer, "requested_name", name)
        self._listeners, self._acceptors, self._scripts, self._handles = [], [], [], []
        self._lock = threading.Lock()
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        for port in (*ports, *tls_ports):
            listener = socket.create_server((address, port), family=family, backlog=1024)
            self._listeners.append(listener)
            self._acceptors.append(start_thread(self._accept, listener, port in tls_ports))

    def offer_protocols(self, *names):
        """For ALPN, on connections that come after this."""
        self._tls.set_alpn_protocols(names)

    def result(self, index=0):
        """Waits for a script to end, and returns its result."""
        wait_until(lambda: len(self.results) > index, f"a connection to {self.name} to end")
        return self.results[index]

    def hang_up(self):
        """Ends every open connection, as a server does with idle ones."""
        with self._lock:
            for handle in self._handles:
                with suppress(OSError):
                    handle.shutdown(socket.SHUT_RDWR)

    def stop(self):
        for listener, thread in zip(self._listeners, self._acceptors):
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()
            listener.close()
        self._listeners = []
        self.hang_up()
        for thread in self._scripts:
            thread.join(PATIENCE)

    def _accept(self, listener, tls):
        with suppress(OSError):
            while True:
                accepted, _ = listener.accept()
                accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                wire = Wire(accepted)
                handle = accepted.dup()  # starting TLS replaces the wire's own socket object
                with self._lock:
                    self._handles.append(handle)
                self.connections.append(wire)
                self._scripts.append(start_thread(self._serve, wire, handle, tls))

    def _serve(self, wire, handle, tls):
        try:
            if tls:
                wire.start_tls(self._tls, server_side=True)
            result = self._script(wire)
        except (OSError, EOFError) as error:
            result = error
        finally:
            with self._lock:
                self._handles.remove(handle)
                handle.close()
            wire.close()
        self.results.append(result)


def first_bytes(wire):
    """A script whose result is empty if nothing was sent, however the connection ended."""
    try:
        return wire.read_some()
    except ConnectionResetError:
        return b""


def start_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
