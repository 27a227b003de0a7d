"""Usage: HOST PORT. Makes each kind of call to grpc_server.py, and prints what came of them."""

import json
import queue
import sys

import grpc

target = f"{sys.argv[1]}:{sys.argv[2]}"
channel = (grpc.secure_channel(target, grpc.ssl_channel_credentials()) if sys.argv[2] == "443"
           else grpc.insecure_channel(target))


def both_ways():
    """Each message is sent only once the one before it has been answered."""
    outgoing = queue.Queue()
    answers = channel.stream_stream("/test/Both")(iter(outgoing.get, None))
    for message in (b"a", b"b", b"c"):
        outgoing.put(message)
        yield next(answers).decode()
    outgoing.put(None)
    assert list(answers) == []


def error_after_data():
    parts = []
    try:
        for part in channel.unary_stream("/test/Late")(b""):
            parts.append(part)
    except grpc.RpcError as error:
        return [len(parts), error.code().name]


def cancel():
    call = channel.unary_stream("/test/Wait")(b"")
    next(call)
    call.cancel()
    return channel.unary_unary("/test/Cancelled")(b"").decode()


answer, unary = channel.unary_unary("/test/Unary").with_call(b"a")
parts = list(channel.unary_stream("/test/Down")(b""))
error = channel.unary_unary("/test/Error").future(b"")
print(json.dumps({
    "unary": [answer.decode(), dict(unary.trailing_metadata())["sum"]],
    "server stream": [len(parts), sum(map(len, parts))],
    "client stream": channel.stream_unary("/test/Up")(iter([bytes(1 << 16)] * 200)).decode(),
    "both ways": list(both_ways()),
    "error": [error.code().name, error.details()],
    "error after data": error_after_data(),
    "denied": channel.unary_unary("/test/Denied").future(b"").code().name,
    "cancelled": cancel(),
}))
