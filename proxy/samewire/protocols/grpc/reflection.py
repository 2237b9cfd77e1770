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
        asker = _Asker(post, path)
        try:
            listed = await asker.services()
            # Services that were built apart can clash, and then `service` alone may still do.
            if schema := await _schema_of(asker, {service, *listed}) or await _schema_of(asker, {service}):
                return schema
        except (Undecodable, DecodeError):
            continue
    return None


class _Asker:
    def __init__(self, post: Post, path: str) -> None:
        self._post, self._path = post, path

    async def services(self) -> list[str]:
        return [to_text(name) for name in _fields(await self._ask(_ASK_SERVICES, ["*"], _SERVICES), 1)]

    async def files(self, question: str, names: list[str]) -> dict[str, FileDescriptorProto]:
        files = map(FileDescriptorProto.FromString, await self._ask(question, names, _FILES))
        return {file.name: file for file in files}

    async def _ask(self, question: str, names: list[str], answer: int) -> list[bytes]:
        """Asks one question about each name, in one call. Both kinds of answer are a list in their field 1."""
        questions = b"".join(frames.frame(numbered.write({question: name})) for name in names)
        body = await self._post(self._path, questions)
        messages = [frame.data for frame in frames.FrameSplitter("", 0, MAX_ANSWER).feed(body)]
        return _fields(_fields(messages, answer), 1)


async def _schema_of(asker: _Asker, services: set[str]) -> Schema | None:
    files = await asker.files(_ASK_SYMBOL, sorted(services))
    asked: set[str] = set()
    while missing := sorted({name for file in files.values() for name in file.dependency} - asked - set(files)):
        asked.update(missing)
        files |= await asker.files(_ASK_FILE, missing)
    try:
        return Schema(files.values()) if files else None
    except BadSchema:
        return None


def _fields(messages: list[bytes], number: int) -> list[bytes]:
    """Returns the delimited values under one field number."""
    fields = [field for message in messages for field in numbered.parse(message)]
    return [field.data for field in fields if field.field_number == number and isinstance(field.data, bytes)]
