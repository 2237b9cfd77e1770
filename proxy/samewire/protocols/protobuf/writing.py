"""Fills a message from the tree that `reading` made of one. A value that does not fit raises one of MISFITS."""

from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Error

from samewire.protocols.protobuf import binary, numbered, timestamps
from samewire.protocols.protobuf.reading import ANY, ONLY_FIELD, RAW, SHOWN_AS_VALUE, TIMESTAMP, VALUE, is_map
from samewire.protocols.protobuf.schema import Schema

MISFITS = (Error, ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)

_FIELD_OF_VALUE = {
    type(None): "null_value",
    bool: "bool_value",
    int: "number_value",
    float: "number_value",
    str: "string_value",
    list: "list_value",
    dict: "struct_value",
}


class TreeWriter:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    def whole(self, message: Any, tree: Any) -> bytes:
        """Undoes `TreeReader.whole`, and returns the bytes. One tree always gives the same ones."""
        self._message(message, tree["value"] if message.DESCRIPTOR.full_name in SHOWN_AS_VALUE else tree)
        return bytes(message.SerializePartialToString(deterministic=True))

    def _message(self, message: Any, tree: Any) -> None:
        message.SetInParent()
        name, fields = message.DESCRIPTOR.full_name, message.DESCRIPTOR.fields_by_name
        if isinstance(tree, dict) and RAW in tree:
            message.MergeFromString(binary.from_string(tree[RAW]))
        elif name == TIMESTAMP:
            message.MergeFromString(timestamps.to_message(tree))
        elif name == ANY:
            self._any(message, tree)
        elif name == VALUE:
            self._field(message, fields[_FIELD_OF_VALUE[type(tree)]], 0 if tree is None else tree)
        elif name in ONLY_FIELD:
            self._field(message, fields[ONLY_FIELD[name]], tree)
        else:
            self._fields(message, tree)

    def _fields(self, message: Any, tree: dict[str, Any]) -> None:
        for key, value in tree.items():
            if key.isdigit():
                message.MergeFromString(numbered.write({key: value}))
            elif key.startswith("["):
                self._field(message, message.DESCRIPTOR.file.pool.FindExtensionByName(key[1:-1]), value)
            else:
                self._field(message, message.DESCRIPTOR.fields_by_name[key], value)

    def _any(self, message: Any, tree: dict[str, Any]) -> None:
        fields = dict(tree)
        message.type_url = fields.pop("@type")
        packed = self._schema.new_message(message.type_url.rpartition("/")[2])
        message.value = numbered.write_guessed(fields["value"]) if packed is None else self.whole(packed, fields)

    def _field(self, message: Any, field: Any, tree: Any) -> None:
        if not field.is_repeated and field.message_type is None:
            if field.is_extension:
                message.Extensions[field] = _scalar(field, tree)
            else:
                setattr(message, field.name, _scalar(field, tree))
            return
        target = message.Extensions[field] if field.is_extension else getattr(message, field.name)
        if not field.is_repeated:
            self._message(target, tree)
        elif is_map(field):
            self._map(target, field.message_type.fields_by_name, tree)
        elif field.message_type is None:
            target.extend(_scalar(field, item) for item in tree)
        else:
            for item in tree:
                self._message(target.add(), item)

    def _map(self, target: Any, entry: Any, tree: dict[str, Any]) -> None:
        for name, value in tree.items():
            key = name == "true" if entry["key"].type == FieldDescriptor.TYPE_BOOL else _scalar(entry["key"], name)
            if entry["value"].message_type is None:
                target[key] = _scalar(entry["value"], value)
            else:
                self._message(target[key], value)


def _scalar(field: Any, value: Any) -> Any:
    if field.enum_type is not None:
        return field.enum_type.values_by_name[value].number if isinstance(value, str) else value
    if field.type == FieldDescriptor.TYPE_BYTES:
        return binary.from_string(value)
    if field.type in (FieldDescriptor.TYPE_FLOAT, FieldDescriptor.TYPE_DOUBLE):
        return float(value)
    if field.type != FieldDescriptor.TYPE_STRING and isinstance(value, str):
        return int(value)  # a map's key, or an id that was carried from a text
    return value
