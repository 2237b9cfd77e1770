"""What recording adds to a gRPC call, to a server that echoes its message and offers reflection."""

import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks.rig import HOST, Rig, Row
from benchmarks.site import BEARER
from samewire.capture import Reader


def _message() -> bytes:
    """Returns a message with 20 nested messages."""
    from google.protobuf.api_pb2 import Api, Method

    methods = [Method(name=f"Method{n}", request_type_url=f"shop.test/Request{n}", syntax=1) for n in range(20)]
    return Api(name="shop.Orders", version="1.0", methods=methods).SerializeToString()


def _serve(port: int) -> None:
    import grpc
    from google.protobuf import api_pb2, descriptor_pb2, descriptor_pool
    from grpc_reflection.v1alpha import reflection

    kind = f".{api_pb2.Api.DESCRIPTOR.full_name}"
    file = descriptor_pb2.FileDescriptorProto(name="echo.proto", dependency=[api_pb2.DESCRIPTOR.name])
    file.service.add(name="Echo").method.add(name="Say", input_type=kind, output_type=kind)
    descriptor_pool.Default().Add(file)
    handlers = {"Say": grpc.unary_unary_rpc_method_handler(lambda message, _: message)}
    server = grpc.server(ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler("Echo", handlers)])
    reflection.enable_server_reflection(["Echo"], server)
    server.add_insecure_port(f"{HOST}:{port}")
    server.start()
    server.wait_for_termination()


def _call_time(port: int, calls: int) -> float:
    """Returns the median, in milliseconds, of calls that are made one after the other."""
    import grpc

    message, times = _message(), []
    with grpc.insecure_channel(f"{HOST}:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        say = channel.unary_unary("/Echo/Say")
        for _ in range(calls):
            began = time.perf_counter()
            if say(message, timeout=30, metadata=[("authorization", f"Bearer {BEARER}")]) != message:
                sys.exit("a gRPC call was answered wrongly")
            times.append(time.perf_counter() - began)
    return 1000 * median(times)


def grpc_calls(bench: Rig) -> Iterator[Row]:
    calls, upstream = bench.sized(500), bench.free_port()

    def recorded() -> float:
        port, capture = bench.free_port(), bench.folder / "grpc.jsonl"
        capture.unlink(missing_ok=True)
        flags = ["--upstream", f"http://{HOST}:{upstream}", "--listen", f"{HOST}:{port}", "--capture", capture]
        with bench.serving(port, "samewire", "record", *flags):
            figure = _call_time(port, calls)
        reader = Reader(capture)
        if sum(event.kind == "response" and '"methods"' in event.body for event in reader) < calls or reader.gaps:
            sys.exit(f"the capture lacks some of the {calls} gRPC answers: {reader.gaps}")
        return figure

    root = str(Path(__file__).parent.parent)
    program = f"import sys; sys.path.insert(0, {root!r}); from {__name__} import _serve; _serve({upstream})"
    with bench.serving(upstream, "python", "-c", program):
        direct, through = bench.alternate(lambda: _call_time(upstream, calls), recorded)
    detail = f"{through:.2f} against {direct:.2f} ms, {len(_message())} bytes each way"
    yield Row("Recording gRPC: added to a call", through - direct, detail, unit=" ms")
