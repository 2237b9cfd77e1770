"""Real gRPC servers that give their schema in other ways or not at all, and answers that clients tell apart."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import grpc
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from samewire.capture import Reader
from samewire.protocols.grpc.frames import frame
from samewire.protocols.protobuf import numbered
from support import HOST, Server, answer, send
from support.library import PASSWORD, Library, client, descriptor_set, pb, serving

FILES = list(FileDescriptorSet.FromString(descriptor_set()).file)
SAFE = "syntax = 'proto3'; package safe; message Lock { string door = 1; string password = 2; }"
SHORT = "hunter2"


def url(port):
    return f"http://{HOST}:{port}"


class Reflection(reflection_pb2_grpc.ServerReflectionServicer):
    """Gives all its files for each question. `before` sees each call first."""

    def __init__(self, files=FILES, before=lambda call: None, **by_package):
        self.files, self.before, self.by_package = files, before, by_package

    def __call__(self, server):
        reflection_pb2_grpc.add_ServerReflectionServicer_to_server(self, server)

    def ServerReflectionInfo(self, questions, call):
        self.before(call)
        for question in questions:
            files = self.by_package.get(question.file_containing_symbol.partition(".")[0], self.files)
            if question.HasField("list_services"):
                yield reflection_pb2.ServerReflectionResponse(list_services_response={})
            else:
                given = {"file_descriptor_proto": [file.SerializeToString() for file in files]}
                yield reflection_pb2.ServerReflectionResponse(file_descriptor_response=given)


def library_file():
    return FileDescriptorSet.FromString(descriptor_set(imports=False)).file[0]


def as_node_gives_them():
    """One file for each package, without imports, with relative names, and with protobuf's types in camel case."""
    library = library_file()
    library.name = "a_lib.proto"
    del library.dependency[:]
    for message in library.message_type:
        message.reserved_range.add(start=90, end=90)
        for field in (field for field in message.field if field.type_name):
            field.type_name = field.type_name.removeprefix(".lib").removeprefix(".")
    own = type(library)(name="google_protobuf.proto", package="google.protobuf", syntax="proto3")
    for file in FILES[:-1]:
        own.message_type.extend(file.message_type)
        own.enum_type.extend(file.enum_type)
    for field in (field for message in own.message_type for field in message.field):
        field.name = field.json_name
    return [library, own]


def with_an_import_that_is_missing():
    library = library_file()
    library.dependency.append("gogoproto/gogo.proto")
    return [library]


def needs_a_key(call):
    if ("x-api-key", "key-of-the-desk") not in call.invocation_metadata():
        call.abort(grpc.StatusCode.UNAUTHENTICATED, "who is this?")


@pytest.mark.parametrize(
    "reflection",
    [
        Reflection(as_node_gives_them()),
        Reflection(with_an_import_that_is_missing(), lambda call: call.set_compression(grpc.Compression.Gzip)),
    ],
    ids=["node", "compressed and incomplete"],
)
def test_a_schema_is_read_however_the_server_gives_it(project, replay, reflection):
    with serving(Library(), reflection) as port, project.recording(url(port)) as recording:
        with client(recording.port) as library:
            library.Join(pb.Member(name="ann", password=PASSWORD))
    with serving(Library(), reflects=False) as port:
        result = replay(project.capture, url(port))
    assert result.verdict == "verified" and PASSWORD not in result.written, result.report
    assert '{"name": "ann", "password": "<REDACTED' in next(iter(Reader(project.capture))).body


def test_reflection_gets_the_credential_of_a_call_and_a_call_that_has_none_is_a_gap(project):
    with serving(Library(), Reflection(before=needs_a_key)) as port, project.recording(url(port)) as recording:
        with client(recording.port) as library:
            library.Join(pb.Member(name="ann", password=PASSWORD))
            with suppress(grpc.RpcError):
                library.channel.unary_unary("/lib.Library/LogIn")(numbered.write({"1": SHORT}))
            library.Join(pb.Member(name="bob", password=PASSWORD), metadata=[("x-api-key", "key-of-the-desk")])
    reader = Reader(project.capture)
    login, join = (event.body for event in reader if event.kind == "request")
    assert login.startswith('{"1": "<REDACTED') and join.startswith('{"name": "bob", "password": "<REDACTED')
    assert "refused gRPC reflection" in " ".join(reader.gaps)


class Partial(Reflection):
    """Lists two services, and ends the call when it is asked for the one that it lacks. At first it may be busy."""

    def __init__(self, lacks, busy=False):
        self.lacks, self.busy = lacks, busy

    def ServerReflectionInfo(self, questions, call):
        if self.busy:
            self.busy = False
            call.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "later")
        for question in questions:
            if question.HasField("list_services"):
                services = [{"name": "health.Health"}, {"name": "lib.Library"}]
                yield reflection_pb2.ServerReflectionResponse(list_services_response={"service": services})
            elif question.file_containing_symbol == self.lacks:
                call.abort(grpc.StatusCode.NOT_FOUND, "no such symbol")
            else:
                yield from Reflection(health=FILES[:1]).ServerReflectionInfo([question], call)


def test_a_busy_server_is_asked_again_and_another_service_that_it_lacks_does_no_harm(project):
    with serving(Library(), Partial("health.Health", busy=True)) as port, project.recording(url(port)) as recording:
        with client(recording.port) as library:
            for name in ("ann", "bob"):
                library.Join(pb.Member(name=name, password=PASSWORD))
    reader = Reader(project.capture)
    (join,) = (event.body for event in reader if event.kind == "request")
    assert join.startswith('{"name": "bob", "password": "<REDACTED') and "unavailable" in " ".join(reader.gaps)


def without_a_type():
    library = library_file()
    del library.message_type[2]
    return [library]


@pytest.mark.parametrize("reflection", [Reflection(without_a_type()), Partial("lib.Library")], ids=["broken", "listed"])
def test_a_schema_that_was_offered_but_cannot_be_read_makes_the_call_a_gap(project, reflection):
    with serving(Library(), reflection) as port, project.recording(url(port)) as recording:
        with client(recording.port) as library:
            assert library.Join(pb.Member(password=PASSWORD)).access_token
    reader = Reader(project.capture)
    assert not list(reader) and "a gRPC schema that cannot be read" in " ".join(reader.gaps)


@contextmanager
def plain_server(handle, reflection=None):
    """Yields the port of a server that hands `handle` the name of each method of `lib`, and its message as bytes."""

    class Handler(grpc.GenericRpcHandler):
        def service(self, details):
            if not details.method.startswith("/lib."):
                return None
            name = details.method.rpartition("/")[2]
            return grpc.unary_unary_rpc_method_handler(lambda message, call: handle(name, message, call))

    server = grpc.server(ThreadPoolExecutor(4), [Handler()])
    if reflection:
        reflection(server)
    port = server.add_insecure_port(f"{HOST}:0")
    server.start()
    try:
        yield port
    finally:
        server.stop(0).wait()


def caller(library):
    def call(method, fields, **options):
        data = fields if isinstance(fields, bytes) else numbered.write(fields)
        return library.channel.unary_unary(f"/lib.Library/{method}")(data, **options)

    return call


def packing(type_name, **fields):
    value = numbered.write({number.lstrip("_"): text for number, text in fields.items()})
    return pb.Everything(packed={"type_url": f"type.googleapis.com/{type_name}", "value": value}).SerializeToString()


def test_a_password_in_an_any_is_hidden_by_the_name_that_the_server_gives_or_else_with_all_texts(project, replay):
    library = library_file()
    library.service[0].method.add(name="Keep", input_type=".lib.Everything", output_type=".lib.Everything")
    safe = FileDescriptorSet.FromString(descriptor_set(SAFE)).file

    def keep(name, message, call):
        return message if b"safe.Lock" not in message else packing("safe.Lock", _1="back", _2="Given-77x")

    with plain_server(keep, Reflection([library], safe=safe, other=[])) as port:
        with project.recording(url(port)) as recording, client(recording.port) as channel:
            caller(channel)("Keep", packing("safe.Lock", _1="front", _2=SHORT))
            caller(channel)("Keep", packing("safe.Lock", _1="side", _2=PASSWORD))
            caller(channel)("Keep", packing("other.Thing", _1="Unknown-4"))
        result = replay(project.capture, url(port))
    assert result.verdict == "verified", result.report
    assert not any(secret in result.written for secret in (SHORT, PASSWORD, "Given-77x", "Unknown-4"))
    assert all(door in project.capture.read_text() for door in ("front", "side", "back"))


class Accounts:
    """A service without a schema. It knows the user `eve`, and takes others who sign up."""

    def __init__(self):
        self.passwords, self.users = {b"eve": SHORT.encode()}, {}

    def __call__(self, method, message, call):
        name, *rest = (field.data for field in numbered.parse(message))
        if method == "SignUp":
            self.passwords[name] = rest[0]
        elif method == "Enter" and self.passwords.get(name) == rest[0]:
            self.users[token := secrets.token_urlsafe(32)] = name
            return numbered.write({"1": token})
        elif method == "Enter":
            call.abort(grpc.StatusCode.UNAUTHENTICATED, "wrong password")
        elif method == "Order":
            user = self.users[dict(call.invocation_metadata())["authorization"].removeprefix("Bearer ")]
            return numbered.write({"1": user.decode(), "2": name.decode()})
        return b""


def test_without_a_schema_the_texts_of_a_login_are_hidden_and_can_be_supplied(project):
    with plain_server(Accounts()) as port, project.recording(url(port)) as recording, client(recording.port) as library:
        call = caller(library)
        call("SignUp", {"1": "ann", "2": PASSWORD, "3": "ann@example.com"})
        call("SignUp", {"1": "bob", "2": "qwerty"})
        with pytest.raises(grpc.RpcError):
            call("Enter", {"1": "ann", "2": "Mistyped-1"})
        for name, password in (("ann", PASSWORD), ("eve", SHORT)):
            token = numbered.parse(call("Enter", {"1": name, "2": password}))[0].data.decode()
            call("Order", {"1": "teapot"}, metadata=[("authorization", f"Bearer {token}")])
    text = project.capture.read_text()
    assert not any(secret in text for secret in (PASSWORD, SHORT, "qwerty", "Mistyped-1"))
    assert "teapot" in text and "ann@example.com" in text
    supplied = {"SAMEWIRE_SECRET_STEP_6_SECRET": "eve", "SAMEWIRE_SECRET_STEP_6_SECRET_2": SHORT}
    with plain_server(Accounts()) as port:
        refused = project.samewire("replay", project.capture, "--target", url(port))
    assert refused.code == 2 and all(name in refused.output for name in supplied), refused.output
    with plain_server(Accounts()) as port:
        ran = project.samewire("replay", project.capture, "--target", url(port), env=supplied)
    assert ran.code == 0, ran.output


def test_without_a_schema_a_bare_verb_goes_by_its_service_and_a_pin_may_be_a_number(project, replay):
    calls = {
        "Users/Create": {"1": PASSWORD},
        "UserService/Update": {"1": SHORT},
        "Doors/Unlock": {"1": 48291375, "2": 1, "9": "front"},
        "Books/Create": {"1": "Emma", "2": 1815},
    }
    (project.folder / "redaction.yaml").write_text("everywhere:\n  $['9']: keep\n")
    with plain_server(lambda name, message, call: b"") as port:
        with project.recording(url(port), "--redact", "redaction.yaml") as recording:
            with client(recording.port) as library:
                for method, fields in calls.items():
                    library.channel.unary_unary(f"/lib.{method}")(numbered.write(fields))
        result = replay(project.capture, url(port))
    assert result.verdict == "verified", result.report
    assert not any(secret in result.written for secret in (PASSWORD, SHORT, "48291375"))
    *_, unlock, book = (event.body for event in Reader(project.capture) if event.kind == "request")
    assert unlock.endswith('"2": 1, "9": "front"}') and book == '{"1": "Emma", "2": 1815}'


def test_without_a_schema_a_long_number_is_an_id_only_if_a_later_call_uses_it(project, replay):
    def bank(account, balance):
        def handle(name, message, call):
            if name == "Close" and message != numbered.write({"1": account}):
                call.abort(grpc.StatusCode.NOT_FOUND, "no such account")
            return numbered.write({"1": account, "2": balance})

        return plain_server(handle)

    with bank(731904628517342, 439218650173) as port, project.recording(url(port)) as recording:
        with client(recording.port) as library:
            caller(library)("Open", {})
            caller(library)("Close", {"1": 731904628517342})
    for balance, places in ((439218650173, set()), (862740391528, {"$['2']"})):
        with bank(258163970425869, balance) as port:
            assert {each.place for each in replay(project.capture, url(port)).differences} == places


def refusing(**metadata):
    """Returns a handler that refuses each call, with maps in its details whose entries come in the order given."""
    entries = [{"1": key, "2": value} for key, value in metadata.items()]
    details = {"ErrorInfo": {"1": "NO_STOCK", "3": entries}, "QuotaFailure": {"1": {"6": entries}}}
    status = pb.Status(code=9)
    for name, fields in details.items():
        status.details.add(type_url=f"type.googleapis.com/google.rpc.{name}", value=numbered.write(fields))

    def refuse(name, message, call):
        call.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
        call.abort(grpc.StatusCode.FAILED_PRECONDITION, "no")

    return refuse


def test_the_order_of_a_map_in_the_standard_details_does_not_count(project, replay):
    with plain_server(refusing(sku="bolt", shelf="top")) as port, project.recording(url(port)) as recording:
        with client(recording.port) as library, pytest.raises(grpc.RpcError):
            caller(library)("Lend", {})
    for shelf, verdict in (("top", "verified"), ("low", "diverged")):
        with plain_server(refusing(shelf=shelf, sku="bolt")) as port:
            assert replay(project.capture, url(port)).verdict == verdict


def test_a_compression_that_the_client_did_not_accept_is_a_difference(project, replay):
    web = {"Content-Type": "application/grpc-web+proto"}

    def build(coding):
        body = frame(b"\x08\x01", coding=coding) + frame(b"grpc-status: 0\r\n", 0x80)
        return Server(answer(body, headers=web | {"grpc-encoding": coding}))

    with build("identity") as server, project.recording(server.url) as recording:
        send(recording.port, "POST /lib.Library/Lend", frame(b""), web | {"grpc-accept-encoding": "gzip"})
    for coding, places in (("gzip", set()), ("deflate", {"header grpc-encoding"})):
        with build(coding) as server:
            assert {each.place for each in replay(project.capture, server.url).differences} == places
