"""Turns a message of a known type into a tree with the field names of its `.proto` file.

The tree is close to protobuf's own JSON form, whose library would drop unknown fields. It differs in that:

- unknown fields are kept, by number;
- a field that cannot be absent is always there, so that 5 against 0 is a changed value and not a removed one;
- a 64-bit integer is a number, and bytes are written by `binary`.
"""

import json
import math
import struct
from functools import lru_cache
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError

from samewire.protocols.protobuf import binary, numbered, timestamps
from samewire.protocols.protobuf.limits import MAX_DEPTH, Budget
from samewire.protocols.protobuf.schema import Schema

ANY = "google.protobuf.Any"
TIMESTAMP = "google.protobuf.Timestamp"
VALUE = "google.protobuf.Value"
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
# These types are shown as their only field. So a name such as `password` stands right before its value.
ONLY_FIELD = {
    "google.protobuf.Struct": "fields",
    "google.protobuf.ListValue": "values",
    **{f"google.protobuf.{name}Value": "value" for name in _WRAPPED},
}
SHOWN_AS_VALUE = frozenset((TIMESTAMP, VALUE, ANY, *ONLY_FIELD))
RAW = "#bytes"  # the only key of a message that is left as it was
_SAME_IN_JSON = frozenset(
    getattr(FieldDescriptor, f"CPPTYPE_{name}") for name in ("INT32", "INT64", "UINT32", "UINT64", "BOOL", "STRING")
)


@lru_cache(maxsize=4096)
def is_map(field: Any) -> bool:
    return field.message_type is not None and bool(field.message_type.GetOptions().map_entry)


class TreeReader:
    """Reads one message. `newer` names the fields that `schema` lacks. Raises DecodeError and numbered.TooDeep."""

    def __init__(self, schema: Schema, newer: Schema | None = None) -> None:
        self._schema, self._newer = schema, newer
        self._budget = Budget()

    def whole(self, message: Any, depth: int = 0) -> dict[str, Any]:
        """Returns a message as an object. A type that is shown as a value stands under the key `value`."""
        tree = self._message(message, depth)
        return {"value": tree} if message.DESCRIPTOR.full_name in SHOWN_AS_VALUE else tree

    def _message(self, message: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise numbered.TooDeep
        name = message.DESCRIPTOR.full_name
        if name not in SHOWN_AS_VALUE:
            return self._fields(message, depth)
        if numbered.unknown_fields(message) or not _fits_short_form(message):
            return {RAW: binary.to_string(message.SerializePartialToString(deterministic=True))}
        if name == TIMESTAMP:
            return timestamps.to_string(message.seconds, message.nanos)
        if name == ANY:
            return self._any(message, depth)
        only = message.WhichOneof("kind") if name == VALUE else ONLY_FIELD[name]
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
        if not field.is_repeated:
            return self._value(field, value, depth)
        self._budget.spend(len(value))
        if not is_map(field):
            return [self._value(field, item, depth) for item in value]
        values = field.message_type.fields_by_name["value"]
        return {_key(key): self._value(values, value[key], depth) for key in sorted(value)}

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
        return binary.to_string(value) if isinstance(value, bytes) else value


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
    """Says that the value alone would give the same message back."""
    name = message.DESCRIPTOR.full_name
    if name == TIMESTAMP:
        return timestamps.is_valid(message.seconds, message.nanos)
    if name == VALUE:
        return message.WhichOneof("kind") is not None and math.isfinite(message.number_value) and not message.null_value
    if name == "google.protobuf.Struct":
        return RAW not in message.fields
    return True


def _key(key: str | int | bool) -> str:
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
