"""A gRPC server and client for `library.proto`, on grpcio."""

import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import grpc
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_reflection.v1alpha import reflection
from grpc_tools import protoc

from support.server import HOST

SOURCE = Path(__file__).with_name("library.proto").read_text()
PASSWORD = "shelf-Hq83-kLp2"
OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]


@cache
def descriptor_set(source=SOURCE, imports=True):
    with TemporaryDirectory() as folder:
        (Path(folder) / "library.proto").write_text(source)
        flags = [f"-I{folder}", f"-I{files('grpc_tools') / '_proto'}", f"--descriptor_set_out={folder}/out"]
        assert protoc.main(["protoc", *flags, *(["--include_imports"] if imports else []), "library.proto"]) == 0
        return (Path(folder) / "out").read_bytes()


POOL = descriptor_pool.DescriptorPool()
for _file in FileDescriptorSet.FromString(descriptor_set()).file:
    POOL.Add(_file)
SERVICE = POOL.FindServiceByName("lib.Library")
pb = SimpleNamespace(**message_factory.GetMessageClassesForFiles(["library.proto"], POOL))
pb = SimpleNamespace(**{name.removeprefix("lib."): each for name, each in vars(pb).items()})
pb.Empty = message_factory.GetMessageClass(POOL.FindMessageTypeByName("google.protobuf.Empty"))


def _kind(method):
    return "_".join("stream" if each else "unary" for each in (method.client_streaming, method.server_streaming))


def _serialize(message):
    return message.SerializeToString(deterministic=True)


class Library:
    """`fault` names the one way in which this build differs."""

    def __init__(self, fault=""):
        self.fault, self.tokens, self.copies, self.loans = fault, [], {}, {}

    def check(self, call):
        if dict(call.invocation_metadata()).get("ticket-token-bin", b"").decode() not in self.tokens:
            call.abort(grpc.StatusCode.UNAUTHENTICATED, "join first")

    def Join(self, member, call):
        self.tokens.append(secrets.token_urlsafe(32))
        call.set_trailing_metadata([("renewal", f"show {self.tokens[-1]}")])
        return pb.Card(access_token=self.tokens[-1])

    def Donate(self, books, call):
        self.copies.update((book.title, book.copies) for book in books)
        send = call.set_trailing_metadata if self.fault == "late metadata" else call.send_initial_metadata
        send([("branch", "south" if self.fault == "metadata" else "north")])
        return pb.Shelf(copies=self.copies)

    def Lend(self, book, call):
        self.check(call)
        if book.title not in self.copies:
            if self.fault == "early head":
                call.send_initial_metadata([])
            status = pb.Status(code=5, message="not here")
            status.details.add().Pack(pb.Book(title=book.title, copies=int(self.fault == "details")))
            call.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
            code = grpc.StatusCode.ABORTED if self.fault == "status" else grpc.StatusCode.NOT_FOUND
            call.abort(code, f"“{book.title}” is 100% out")
        loan = pb.Loan(loan_id=(1 << 62) + secrets.randbits(60), branch_id=b"\xff" + secrets.token_bytes(15), book=book)
        loan.due.FromNanoseconds(time.time_ns() + (15 if self.fault == "clock" else 14) * 86400 * 10**9)
        self.loans[loan.loan_id, loan.branch_id] = loan
        return loan

    def GetLoan(self, ref, call):
        if (ref.loan_id, ref.branch_id) not in self.loans:
            call.abort(grpc.StatusCode.NOT_FOUND, "no such loan")
        return self.loans[ref.loan_id, ref.branch_id]

    def Browse(self, _, call):
        if self.fault != "uncompressed":
            call.set_compression(grpc.Compression.Gzip)
        for title, copies in self.copies.items():
            yield pb.Book(title=title * 20, copies=0 if self.fault == "zero" else copies)

    def Watch(self, _, call):
        left = threading.Event()
        call.add_callback(left.set)
        yield pb.Shelf()
        if self.fault == "hangs up":
            call.abort(grpc.StatusCode.INTERNAL, "no watching")
        left.wait()

    def Chat(self, books, call):
        for book in books:
            yield pb.Book(title=book.title if self.fault == "chat" else book.title.upper())

    def Burn(self, book, call):
        return pb.Empty()


@contextmanager
def serving(library, reflects=True, pem=None, port=0):
    """Yields the port. `reflects` may be a function that adds reflection to the server in its own way."""
    handlers = {
        method.name: getattr(grpc, f"{_kind(method)}_rpc_method_handler")(
            getattr(library, method.name), message_factory.GetMessageClass(method.input_type).FromString, _serialize
        )
        for method in SERVICE.methods
    }
    server = grpc.server(ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)])
    if callable(reflects):
        reflects(server)
    elif reflects:
        reflection.enable_server_reflection([SERVICE.full_name], server, POOL)
    if pem:
        port = server.add_secure_port(
            f"{HOST}:{port}", grpc.ssl_server_credentials([(pem.read_bytes(), pem.read_bytes())])
        )
    else:
        port = server.add_insecure_port(f"{HOST}:{port}")
    server.start()
    try:
        yield port
    finally:
        server.stop(0).wait()


@contextmanager
def client(port, ca=None, options=OPTIONS):
    """Yields an object with a callable for each method."""
    if ca:
        channel = grpc.secure_channel(f"{HOST}:{port}", grpc.ssl_channel_credentials(ca.read_bytes()), options)
    else:
        channel = grpc.insecure_channel(f"{HOST}:{port}", options)
    with channel:
        calls = {
            method.name: getattr(channel, _kind(method))(
                f"/lib.Library/{method.name}",
                _serialize,
                message_factory.GetMessageClass(method.output_type).FromString,
            )
            for method in SERVICE.methods
        }
        yield SimpleNamespace(channel=channel, **calls)
