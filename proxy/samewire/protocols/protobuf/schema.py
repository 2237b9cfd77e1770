"""A schema: the messages and methods of some `.proto` files.

A request carries its schema as text, which is the base64 of a descriptor set. So whatever copies a step, such as
`slice`, a merge or a trace, also copies all that is needed to send it.
"""

import base64
from collections.abc import Iterable
from functools import cache, lru_cache
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet, MethodOptions
from google.protobuf.message import DecodeError

from samewire.model.errors import Unverified
from samewire.protocols.protobuf import error_details

_HOW_TO_MAKE = "protoc --include_imports --descriptor_set_out=FILE *.proto"
WELL_KNOWN = [
    f"google/protobuf/{name}.proto"
    for name in ("any", "descriptor", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers")
]


class BadSchema(ValueError):
    """Some descriptors do not make a whole schema."""


class Method(NamedTuple):
    request_type: str
    response_type: str
    client_streams: bool
    server_streams: bool
    only_reads: bool


class Schema:
    """Looks up types and methods. Raises BadSchema if the files do not fit together."""

    def __init__(self, files: Iterable[FileDescriptorProto]) -> None:
        self._pool = descriptor_pool.DescriptorPool()
        self._files = _in_import_order(files)
        self.methods: dict[str, Method] = {}  # by `package.Service/Method`
        for file in self._files:
            file.ClearField("source_code_info")  # comments are of no use here, and may be private
            try:
                self._pool.Add(file)
            except TypeError as error:
                raise BadSchema(f"{file.name} is not valid: {error}") from None
            self.methods |= _methods_in(file)
        self.text = base64.b64encode(FileDescriptorSet(file=self._files).SerializeToString()).decode()

    def new_message(self, type_name: str) -> Any:
        """Returns an empty message, or None if the type is unknown. The standard error details are always known."""
        try:
            descriptor = self._pool.FindMessageTypeByName(type_name)
        except (KeyError, UnicodeError):
            is_standard = type_name.startswith(f"{error_details.PACKAGE}.") and self is not _standard_schema()
            return _standard_schema().new_message(type_name) if is_standard else None
        return message_factory.GetMessageClass(descriptor)()


@cache
def _standard_schema() -> Schema:
    return Schema([error_details.error_details_file()])


def _methods_in(file: FileDescriptorProto) -> dict[str, Method]:
    package = f"{file.package}." if file.package else ""
    return {
        f"{package}{service.name}/{each.name}": Method(
            each.input_type.lstrip("."),
            each.output_type.lstrip("."),
            each.client_streaming,
            each.server_streaming,
            each.options.idempotency_level == MethodOptions.NO_SIDE_EFFECTS,
        )
        for service in file.service
        for each in service.method
    }


def _in_import_order(files: Iterable[FileDescriptorProto]) -> list[FileDescriptorProto]:
    """Sorts files so that each follows its imports. Protobuf's own files need not be among them."""
    by_name = {file.name: file for file in files}
    for file in list(by_name.values()):
        for name in file.dependency:
            if name not in by_name and name not in WELL_KNOWN:
                raise BadSchema(f"it lacks {name}, which {file.name} imports")
            if name not in by_name:
                by_name[name] = well_known_file(name)
    try:
        order = list(TopologicalSorter({name: by_name[name].dependency for name in sorted(by_name)}).static_order())
    except ValueError:
        raise BadSchema("its files import each other") from None
    return [by_name[name] for name in order]


def well_known_file(name: str) -> FileDescriptorProto:
    """Returns one of protobuf's own files, such as `google/protobuf/any.proto`."""
    module = import_module(f"google.protobuf.{Path(name).stem}_pb2")
    return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)


@lru_cache(maxsize=64)
def schema_from_text(text: str) -> Schema:
    """Returns the schema that a request carries. An empty text gives one that knows nothing."""
    try:
        return Schema(FileDescriptorSet.FromString(base64.b64decode(text, validate=True)).file)
    except (ValueError, DecodeError):
        raise Unverified("the protobuf schema in the capture is damaged") from None


def load_schema(paths: Iterable[Path]) -> Schema:
    """Reads the descriptor sets of `--proto`."""
    paths = list(paths)
    files = [file for path in paths for file in _read_descriptor_set(path)]
    try:
        return Schema(files)
    except BadSchema as error:
        raise Unverified(f"--proto {', '.join(map(str, paths))}: {error}; make it with `{_HOW_TO_MAKE}`") from None


def _read_descriptor_set(path: Path) -> list[FileDescriptorProto]:
    try:
        files = list(FileDescriptorSet.FromString(path.read_bytes()).file)
    except OSError as error:
        raise Unverified(f"--proto: cannot read {path}: {error.strerror}") from None
    except DecodeError:
        files = []
    if not files or not all(isinstance(file.name, str) and file.name for file in files):
        what = "is a source file, not" if path.suffix == ".proto" else "is not"
        raise Unverified(f"--proto: {path} {what} a descriptor set; make one with `{_HOW_TO_MAKE}`")
    return files
