"""Asks a gRPC server for its schema."""

from collections.abc import Awaitable, Callable

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError

from samewire.bodies.compression import Undecodable
from samewire.model.text import to_text
from samewire.protocols.grpc import frames
from samewire.protocols.protobuf import numbered
from samewire.protocols.protobuf.schema import BadSchema, Schema

Post = Callable[[str, bytes], Awaitable[bytes]]  # sends a body to a path, and returns the body of the answer

MAX_ANSWER = 16 << 20

# Some servers have only one of the two versions. Their messages are the same.
_PATHS = [f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo" for version in ("v1", "v1alpha")]
_ASK_FILE, _ASK_SYMBOL, _ASK_SERVICES = "3", "4", "7"  # fields of ServerReflectionRequest
_FILES, _SERVICES = 4, 6  # fields of ServerReflectionResponse


async def ask_schema(post: Post, service: str) -> Schema | None:
    """Returns the schema of `service` and of all others that the server lists, or None if it gives none."""
    for path in _PATHS:
        try:
            listed = map(to_text, _fields(await _ask(post, path, _ASK_SERVICES, ["*"]), 1))
            # Services that were built apart can clash, and then `service` alone may still do.
            if schema := await _schema_of(post, path, {service, *listed}) or await _schema_of(post, path, {service}):
                return schema
        except (Undecodable, DecodeError):
            continue
    return None


async def _ask(post: Post, path: str, question: str, names: list[str]) -> list[bytes]:
    """Asks one question about each name, in one call. Returns the items of the answers: services, or files."""
    body = await post(path, b"".join(frames.frame(numbered.write({question: name})) for name in names))
    messages = [frame.data for frame in frames.FrameSplitter("", 0, MAX_ANSWER).feed(body)]
    return _fields(_fields(messages, _SERVICES if question == _ASK_SERVICES else _FILES), 1)


def _by_name(serialized: list[bytes]) -> dict[str, FileDescriptorProto]:
    return {file.name: file for file in map(FileDescriptorProto.FromString, serialized)}


async def _schema_of(post: Post, path: str, services: set[str]) -> Schema | None:
    """Fetches the files that declare some services, and then the files that those import."""
    files = _by_name(await _ask(post, path, _ASK_SYMBOL, sorted(services)))
    asked: set[str] = set()
    while missing := sorted({name for file in files.values() for name in file.dependency} - asked - set(files)):
        asked.update(missing)
        files |= _by_name(await _ask(post, path, _ASK_FILE, missing))
    try:
        return Schema(files.values()) if files else None
    except BadSchema:
        return None


def _fields(messages: list[bytes], number: int) -> list[bytes]:
    """Returns the delimited values under one field number."""
    fields = [field for message in messages for field in numbered.parse(message)]
    return [field.data for field in fields if field.field_number == number and isinstance(field.data, bytes)]
