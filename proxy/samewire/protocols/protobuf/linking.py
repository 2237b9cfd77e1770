"""Mends the descriptors that a server gives by reflection, where they are not as `protoc` writes them.

Node's library makes them up: one file for each package, with no imports, and with its own copy of protobuf's types.
Go's often import a file of options that the server cannot give.
"""

from collections.abc import Iterable, Iterator

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto

from samewire.protocols.protobuf.schema import WELL_KNOWN, well_known_file


def relinked(given: Iterable[FileDescriptorProto]) -> list[FileDescriptorProto]:
    """Returns the files without all that a message can be read without, and with imports for the types they use."""
    files = [FileDescriptorProto.FromString(each.SerializeToString()) for each in given]
    files = [file for file in files if file.package != "google.protobuf"]
    own_files = [well_known_file(name) for name in WELL_KNOWN]
    file_of_type = {name: file.name for file in (*own_files, *files) for name in _type_names(file)}
    for file in files:
        imports = {file_of_type.get(name, file.name) for name in _mend(file, file_of_type)}
        file.dependency[:] = sorted(imports - {file.name})
    return files


def _messages(scope: str, messages: Iterable[DescriptorProto]) -> Iterator[tuple[str, DescriptorProto]]:
    """Yields each message, also a nested one, with its full name, such as `.shop.Order.Line`."""
    for message in messages:
        name = f"{scope}.{message.name}"
        yield name, message
        yield from _messages(name, message.nested_type)


def _package(file: FileDescriptorProto) -> str:
    return f".{file.package}" if file.package else ""


def _type_names(file: FileDescriptorProto) -> Iterator[str]:
    yield from (f"{_package(file)}.{enum.name}" for enum in file.enum_type)
    for name, message in _messages(_package(file), file.message_type):
        yield name
        yield from (f"{name}.{enum.name}" for enum in message.enum_type)


def _mend(file: FileDescriptorProto, types: dict[str, str]) -> list[str]:
    """Changes a file in place, and returns the full names of the types that it uses."""
    del file.public_dependency[:], file.weak_dependency[:]
    fields = [(_package(file), field) for field in file.extension]
    for name, message in _messages(_package(file), file.message_type):
        del message.reserved_range[:]  # Node writes `reserved 20` as an empty range, which is invalid
        fields += [(name, field) for field in (*message.field, *message.extension)]
    used = []
    for scope, field in fields:
        if field.type_name:
            field.type_name = _full_name(field.type_name, scope, types)
        if field.extendee:
            field.extendee = _full_name(field.extendee, scope, types)
        used += [field.type_name, field.extendee]
    for method in (method for service in file.service for method in service.method):
        method.input_type = _full_name(method.input_type, _package(file), types)
        method.output_type = _full_name(method.output_type, _package(file), types)
        used += [method.input_type, method.output_type]
    return used


def _full_name(name: str, scope: str, types: dict[str, str]) -> str:
    """Looks a name up from the innermost scope outwards: `common.Money` in `.acme.shop` is `.acme.common.Money`."""
    while not name.startswith("."):
        if not scope or f"{scope}.{name}" in types:
            return f"{scope}.{name}"
        scope = scope.rpartition(".")[0]
    return name
