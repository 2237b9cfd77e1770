"""Turns a message of a known type into a tree with the field names of its `.proto` file, and back.

The tree is close to protobuf's own JSON form, whose library would drop unknown fields. It differs in that:

- unknown fields are kept, by number;
- a field that cannot be absent is always there, so that 5 against 0 is a changed value and not a removed one;
- a 64-bit integer is a number, and bytes are written by `numbered.bytes_to_string`.
"""

import json
import math
import struct
from functools import lru_cache
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Error

from samewire.protocols.protobuf import RAW, numbered
from samewire.protocols.protobuf.numbered import MAX_DEPTH, Budget, bytes_to_string, string_to_bytes
from samewire.protocols.protobuf.schema import Schema

_ANY = "google.protobuf.Any"
_TIMESTAMP = "google.protobuf.Timestamp"
_VALUE = "google.protobuf.Value"
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
# These types are shown as their only field. So a name such as `password` stands right before its value.
_ONLY_FIELD = {
    "google.protobuf.Struct": "fields",
    "google.protobuf.ListValue": "values",
    **{f"google.protobuf.{name}Value": "value" for name in _WRAPPED},
}
_SHOWN_AS_VALUE = frozenset((_TIMESTAMP, _VALUE, _ANY, *_ONLY_FIELD))
_VALID_SECONDS = range(-62135596800, 253402300800)  # of a Timestamp: the years 1 to 9999
_SAME_IN_JSON = frozenset(
    getattr(FieldDescriptor, f"CPPTYPE_{name}") for name in ("INT32", "INT64", "UINT32", "UINT64", "BOOL", "STRING")
)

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


@lru_cache(maxsize=4096)
def _is_map(field: Any) -> bool:
    return field.message_type is not None and bool(field.message_type.GetOptions().map_entry)


class TreeReader:
    """Reads one message. `newer` names the fields that `schema` lacks. Raises DecodeError and numbered.TooDeep."""

    def __init__(self, schema: Schema, newer: Schema | None = None) -> None:
        self._schema, self._newer = schema, newer
        self._budget = Budget()

    def whole(self, message: Any, depth: int = 0) -> dict[str, Any]:
        """Returns a message as an object. A type that is shown as a value stands under the key `value`."""
        tree = self._message(message, depth)
        return {"value": tree} if message.DESCRIPTOR.full_name in _SHOWN_AS_VALUE else tree

    def _message(self, message: Any, depth: int) -> Any:
        """Returns a message as an object, or as one plain value if it is of a type such as `Timestamp`."""
        if depth > MAX_DEPTH:
            raise numbered.TooDeep
        name = message.DESCRIPTOR.full_name
        if name not in _SHOWN_AS_VALUE:
            return self._fields(message, depth)
        if numbered.unknown_fields(message) or not _fits_short_form(message):
            return {RAW: bytes_to_string(message.SerializePartialToString(deterministic=True))}
        if name == _TIMESTAMP:
            return message.ToJsonString()
        if name == _ANY:
            return self._any(message, depth)
        only = message.WhichOneof("kind") if name == _VALUE else _ONLY_FIELD[name]
        if only == "null_value":
            return None
        return self._field(message.DESCRIPTOR.fields_by_name[only], getattr(message, only), depth)

    def _fields(self, message: Any, depth: int) -> dict[str, Any]:
        tree = {}
        layout = _layout(message.DESCRIPTOR)
        self._budget.spend(len(layout))
        for field, name, has_presence, is_json in layout:
            if not has_presence or message.HasField(name):
                value = getattr(message, name)
                tree[name] = value if is_json and type(value) is not bytes else self._field(field, value, depth)
        if message.DESCRIPTOR.extension_ranges:
            for field, value in message.ListFields():
                if field.is_extension:
                    tree[f"[{field.full_name}]"] = self._field(field, value, depth)
        if numbered.unknown_fields(message):
            tree = self._unknown_fields(message, depth) | tree
        return tree

    def _unknown_fields(self, message: Any, depth: int) -> dict[str, Any]:
        """Returns the fields that the schema lacks: by the names that the newer schema has, or else by number."""
        newer = self._newer.new_message(message.DESCRIPTOR.full_name) if self._newer else None
        tree = numbered.read(numbered.unknown_fields(message), self._budget, depth)
        if newer is None or newer.DESCRIPTOR is message.DESCRIPTOR:
            return tree
        newer.MergeFromString(numbered.write(tree))
        tree = numbered.read(numbered.unknown_fields(newer), self._budget, depth)
        for field, value in newer.ListFields():
            is_taken = field.name in message.DESCRIPTOR.fields_by_name
            tree[str(field.number) if is_taken else field.name] = self._field(field, value, depth)
        return tree

    def _any(self, message: Any, depth: int) -> dict[str, Any]:
        packed = self._schema.new_message(message.type_url.rpartition("/")[2])
        if packed is None:
            return {"@type": message.type_url, "value": numbered.guess(message.value, self._budget, depth + 1)}
        packed.MergeFromString(message.value)
        return {"@type": message.type_url, **self.whole(packed, depth + 1)}

    def _field(self, field: Any, value: Any, depth: int) -> Any:
        """Returns a field's one value, its list if it is repeated, or an object if it is a map."""
        if not field.is_repeated:
            return self._value(field, value, depth)
        self._budget.spend(len(value))
        if not _is_map(field):
            return [self._value(field, item, depth) for item in value]
        values = field.message_type.fields_by_name["value"]
        return {_map_key(key): self._value(values, value[key], depth) for key in sorted(value)}

    def _value(self, field: Any, value: Any, depth: int) -> Any:
        if field.message_type is not None:
            return self._message(value, depth + 1)
        if field.enum_type is not None:
            named = field.enum_type.values_by_number.get(value)
            return named.name if named else value
        if isinstance(value, float):
            return _number(value, is_single=field.type == FieldDescriptor.TYPE_FLOAT)
        if field.type == FieldDescriptor.TYPE_STRING and isinstance(value, bytes):  # only proto2 lets that through
            raise DecodeError("a string is not UTF-8")
        return bytes_to_string(value) if isinstance(value, bytes) else value


@lru_cache(maxsize=4096)
def _layout(descriptor: Any) -> list[tuple[Any, str, bool, bool]]:
    """Returns each field with its name, whether it can be absent, and whether JSON takes its value as it is.

    Asking the library for these costs more than reading the value.
    """
    return [
        (field, field.name, field.has_presence, not field.is_repeated and field.cpp_type in _SAME_IN_JSON)
        for field in descriptor.fields
    ]


def _fits_short_form(message: Any) -> bool:
    """Says that a message such as a `Timestamp` loses nothing if it is shown as one plain value."""
    name = message.DESCRIPTOR.full_name
    if name == _TIMESTAMP:
        return message.seconds in _VALID_SECONDS and 0 <= message.nanos < 10**9
    if name == _VALUE:
        return message.WhichOneof("kind") is not None and math.isfinite(message.number_value) and not message.null_value
    if name == "google.protobuf.Struct":
        return RAW not in message.fields
    return True


def _map_key(key: str | int | bool) -> str:
    return key if isinstance(key, str) else json.dumps(key)


def _number(value: float, *, is_single: bool) -> float | str:
    """Returns a float in its fewest digits. JSON has no number for NaN or an infinity, so those are strings."""
    if not math.isfinite(value):
        return json.dumps(value)
    if is_single:
        for digits in (6, 7, 8):
            shorter = float(f"{value:.{digits}g}")
            if abs(shorter) < 3.4e38 and struct.pack("f", shorter) == struct.pack("f", value):
                return shorter
    return value


class TreeWriter:
    """Fills a message from the tree that `TreeReader` made. A value that does not fit raises one of MISFITS."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    def whole(self, message: Any, tree: Any) -> bytes:
        """Undoes `TreeReader.whole`, and returns the bytes. One tree always gives the same ones."""
        self._message(message, tree["value"] if message.DESCRIPTOR.full_name in _SHOWN_AS_VALUE else tree)
        return bytes(message.SerializePartialToString(deterministic=True))

    def _message(self, message: Any, tree: Any) -> None:
        message.SetInParent()
        name, fields = message.DESCRIPTOR.full_name, message.DESCRIPTOR.fields_by_name
        if isinstance(tree, dict) and RAW in tree:
            message.MergeFromString(string_to_bytes(tree[RAW]))
        elif name == _TIMESTAMP:
            message.MergeFromString(numbered.time_to_bytes(tree))
        elif name == _ANY:
            self._any(message, tree)
        elif name == _VALUE:
            self._field(message, fields[_FIELD_OF_VALUE[type(tree)]], 0 if tree is None else tree)
        elif name in _ONLY_FIELD:
            self._field(message, fields[_ONLY_FIELD[name]], tree)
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
        """Sets one field of a message: a scalar, a message, a map or a list."""
        if not field.is_repeated and field.message_type is None:
            if field.is_extension:
                message.Extensions[field] = _scalar(field, tree)
            else:
                setattr(message, field.name, _scalar(field, tree))
            return
        target = message.Extensions[field] if field.is_extension else getattr(message, field.name)
        if not field.is_repeated:
            self._message(target, tree)
        elif _is_map(field):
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
    """Turns a value of the tree into the Python type that the protobuf library wants for this field."""
    if field.enum_type is not None:
        return field.enum_type.values_by_name[value].number if isinstance(value, str) else value
    if field.type == FieldDescriptor.TYPE_BYTES:
        return string_to_bytes(value)
    if field.type in (FieldDescriptor.TYPE_FLOAT, FieldDescriptor.TYPE_DOUBLE):
        return float(value)
    if field.type != FieldDescriptor.TYPE_STRING and isinstance(value, str):
        return int(value)  # a map's key, or an id that was carried from a text
    return value
