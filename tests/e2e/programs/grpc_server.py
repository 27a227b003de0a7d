"""Usage: ADDRESS CERTIFICATE. Serves on ports 80 and 443, and prints each unary call's token."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

cancelled = threading.Event()


def unary(request, context):
    print(dict(context.invocation_metadata()).get("authorization"), flush=True)
    context.set_trailing_metadata([("sum", "7")])
    return request.upper()


def abort_late(_, context):
    yield b"part"
    context.abort(grpc.StatusCode.ABORTED, "late")


def wait_for_cancel(_, context):
    context.add_callback(cancelled.set)
    yield b"waiting"
    cancelled.wait(20)


server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("test", {
    "Unary": grpc.unary_unary_rpc_method_handler(unary),
    "Down": grpc.unary_stream_rpc_method_handler(lambda *_: (bytes(1 << 16) for _ in range(100))),
    "Up": grpc.stream_unary_rpc_method_handler(lambda parts, _: b"%d" % sum(map(len, parts))),
    "Both": grpc.stream_stream_rpc_method_handler(lambda parts, _: map(bytes.upper, parts)),
    "Error": grpc.unary_unary_rpc_method_handler(
        lambda _, context: context.abort(grpc.StatusCode.NOT_FOUND, "no such thing")),
    "Late": grpc.unary_stream_rpc_method_handler(abort_late),
    "Wait": grpc.unary_stream_rpc_method_handler(wait_for_cancel),
    "Cancelled": grpc.unary_unary_rpc_method_handler(
        lambda *_: b"seen" if cancelled.wait(10) else b"not seen"),
})])
address, pem = sys.argv[1], Path(sys.argv[2]).read_bytes()
server.add_insecure_port(f"{address}:80")
server.add_secure_port(f"{address}:443", grpc.ssl_server_credentials([(pem, pem)]))
server.start()
print("ready", flush=True)
server.wait_for_termination()
