"""Asks a gRPC server for its schema."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError

from samewire.bodies.compression import Undecodable
from samewire.events import Headers
from samewire.model.text import to_text
from samewire.protocols.grpc import frames
from samewire.protocols.protobuf import numbered
from samewire.protocols.protobuf.linking import relinked
from samewire.protocols.protobuf.schema import BadSchema, Schema

# Sends a body to a path with some metadata. Returns the answer's headers and trailers together, and its body.
Post = Callable[[str, Headers, bytes], Awaitable[tuple[Headers, bytes]]]

MAX_ANSWER = 16 << 20

# Some servers have only one of the two versions. Their messages are the same.
_PATHS = [f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo" for version in ("v1", "v1alpha")]
_ASK_FILE, _ASK_SYMBOL, _ASK_SERVICES = "3", "4", "7"  # fields of ServerReflectionRequest
_FILES, _SERVICES = 4, 6  # fields of ServerReflectionResponse

_OK, _UNIMPLEMENTED = "0", "12"
_REFUSALS = {("grpc-status", "7"), ("grpc-status", "16"), (":status", "401"), (":status", "403")}
_BUSY = {("grpc-status", "4"), ("grpc-status", "8"), (":status", "429")}
_UNAVAILABLE = {*_BUSY, ("grpc-status", "14"), (":status", "502"), (":status", "503"), (":status", "504")}


class NoSchema(Exception):
    """The server may have a schema, but has not given it. The message is a predicate, such as `was unavailable`."""


class Refused(NoSchema):
    """The server wants another credential."""


class Unreadable(NoSchema):
    """The server gave a schema that is of no use, so it need not be asked again."""


class Inquiry:
    """The questions to one server. `metadata` is that of a client's call, and is sent only if the server needs it."""

    def __init__(self, post: Post, metadata: Headers) -> None:
        self._post, self._metadata = post, metadata
        self._sends_metadata = False

    async def schema_with(self, symbol: str, *, is_service: bool) -> Schema | None:
        """Returns the schema of a type, or of a service and all others that the server lists. Raises NoSchema.

        Returns None if the server has no reflection, or does not know the symbol.
        """
        refusal = None
        for path in _PATHS:
            try:
                if schema := await (self._services(path, symbol) if is_service else self._schema_of(path, {symbol})):
                    return schema
            except Refused as error:  # a server may let only the version that it has pass without a credential
                refusal = error
            except (Undecodable, DecodeError, BadSchema):
                raise Unreadable("gave a gRPC schema that cannot be read; --proto does without it") from None
        if refusal:
            raise refusal
        return None

    async def _services(self, path: str, service: str) -> Schema | None:
        """Asks for all services at once, or else for one: two may clash, and some servers stop at one they lack."""
        listed = set(map(to_text, _fields(await self._ask(path, _ASK_SERVICES, ["*"]), 1)))
        if others := listed - {service}:
            with suppress(BadSchema):
                if (schema := await self._schema_of(path, {service, *others})) and _declares(schema, service):
                    return schema
        schema = await self._schema_of(path, {service})
        if service in listed and not (schema and _declares(schema, service)):
            raise BadSchema(f"it lacks {service}")
        return schema

    async def _schema_of(self, path: str, symbols: set[str]) -> Schema | None:
        """Fetches the files that declare some symbols, and then the files that those import."""
        files = _by_name(await self._ask(path, _ASK_SYMBOL, symbols))
        asked: set[str] = set()
        while missing := {name for file in files.values() for name in file.dependency} - asked - set(files):
            asked.update(missing)
            files |= _by_name(await self._ask(path, _ASK_FILE, missing))
        if not files:
            return None
        if not any(file.package == "google.protobuf" and "/" not in file.name for file in files.values()):
            with suppress(BadSchema):
                return Schema(files.values())
        return Schema(relinked(files.values()))

    async def _ask(self, path: str, question: str, names: Collection[str]) -> list[bytes]:
        """Asks one question about each name, in one call. Returns the items of the answers: services, or files."""
        asked = b"".join(frames.frame(numbered.write({question: name})) for name in sorted(names))
        accepted = ("grpc-accept-encoding", ",".join(frames.CODINGS))
        headers, body = await self._post(path, (accepted, *(self._metadata if self._sends_metadata else ())), asked)
        status = dict(headers).get("grpc-status")
        if not _UNAVAILABLE.isdisjoint(headers):
            raise NoSchema("was unavailable when it was asked for its gRPC schema")
        if headers and status not in (_OK, _UNIMPLEMENTED) and not self._sends_metadata:
            self._sends_metadata = True
            return await self._ask(path, question, names)
        if not _REFUSALS.isdisjoint(headers):
            raise Refused("refused gRPC reflection with the credentials of a call; --proto does without it")
        if not dict(headers).get("content-type", "").startswith("application/grpc"):
            return []  # such as the page of a gateway that knows no such path
        splitter = frames.FrameSplitter(dict(headers).get("grpc-encoding", ""), 0, MAX_ANSWER)
        messages = [frame.data for frame in splitter.feed(body)]
        splitter.finish()
        return _fields(_fields(messages, _SERVICES if question == _ASK_SERVICES else _FILES), 1)


def _declares(schema: Schema, service: str) -> bool:
    return any(method.startswith(f"{service}/") for method in schema.methods)


def _by_name(serialized: list[bytes]) -> dict[str, FileDescriptorProto]:
    return {file.name: file for file in map(FileDescriptorProto.FromString, serialized)}


def _fields(messages: list[bytes], number: int) -> list[bytes]:
    """Returns the delimited values under one field number."""
    fields = [field for message in messages for field in numbered.parse(message)]
    return [field.data for field in fields if field.field_number == number and isinstance(field.data, bytes)]
