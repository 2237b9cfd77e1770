"""Reads and writes fields by number, which is all that can be done without a schema.

The wire does not say whether a value is a text, a message or a time, so that is guessed from its shape. A guess is
taken only if it gives the same bytes back, so a wrong one changes how a value is shown, and never what is sent.

    5                        a varint
    "text", "hex_00ff"       a text, or other bytes
    {"1": ...}               a message
    {"timestamp": "..."}     a message in the shape of a Timestamp
    {"fixed32": 5}, {"fixed64": 5}, {"group": {...}}
    [..., ...]               a number that occurs more than once
"""

from collections.abc import Iterable, Sequence
from typing import Any, cast

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from samewire.protocols.protobuf import binary, timestamps
from samewire.protocols.protobuf.limits import MAX_DEPTH, Budget

Fields = dict[str, Any]

VARINT, FIXED64, DELIMITED, GROUP, GROUP_END, FIXED32 = range(6)

_HIGHEST_GUESSED = 20_000  # bytes that would have a higher field number are hardly a message
_NEGATIVE_FROM = (1 << 64) - (1 << 40)  # a lower varint with its top bit set is more likely a random id
_PLAUSIBLE_SECONDS = range(10**9, 4 * 10**9)  # from 2001 to 2096


class TooDeep(ValueError):
    """Groups are nested past the limit. Unlike a message, a group cannot be left as bytes."""


def unknown_fields(message: Any) -> Sequence[Any]:
    """Returns the fields that the message's type lacks. Each has a `field_number`, a `wire_type` and `data`."""
    return cast(Sequence[Any], UnknownFieldSet(message))


def parse(data: bytes) -> Sequence[Any]:
    """Returns the outermost fields of any message. Raises DecodeError."""
    return unknown_fields(Empty.FromString(data))


def read(fields: Iterable[Any], budget: Budget, depth: int = 0) -> Fields:
    """Returns the tree of some unknown fields."""
    if depth > MAX_DEPTH:
        raise TooDeep
    values: dict[str, list[Any]] = {}
    for field in fields:
        budget.spend(1)
        values.setdefault(str(field.field_number), []).append(_read_value(field, budget, depth))
    return {number: each[0] if len(each) == 1 else each for number, each in values.items()}


def _read_value(field: Any, budget: Budget, depth: int) -> Any:
    if field.wire_type == VARINT:
        return field.data - (1 << 64) if field.data >= _NEGATIVE_FROM else field.data
    if field.wire_type == DELIMITED:
        return guess(field.data, budget, depth + 1)
    if field.wire_type == GROUP:
        return {"group": read(field.data, budget, depth + 1)}
    return {"fixed32" if field.wire_type == FIXED32 else "fixed64": field.data}


def guess(data: bytes, budget: Budget, depth: int) -> Any:
    """Returns what a delimited value seems to be: a text, a time, a message, or else bytes."""
    # Many messages pass for text, but most of those begin with a line feed: that is the tag of a delimited field 1.
    if not data or (binary.is_text(data) and data[0] not in b"\t\n\r"):
        return binary.to_string(data)
    try:
        fields = read(parse(data), budget, depth)
    except (DecodeError, TooDeep):
        return binary.to_string(data)
    if max(map(int, fields), default=0) > _HIGHEST_GUESSED or write(fields) != data:
        return binary.to_string(data)
    if _is_timestamp(fields):
        return {"timestamp": timestamps.to_string(fields["1"], fields.get("2", 0))}
    return fields


def _is_timestamp(fields: Fields) -> bool:
    if list(fields) not in (["1"], ["1", "2"]) or not all(isinstance(value, int) for value in fields.values()):
        return False
    return fields["1"] in _PLAUSIBLE_SECONDS and 0 < fields.get("2", 1) < 10**9


def write(fields: Fields) -> bytes:
    """Returns the bytes of a tree. The protobuf library cannot write a field that no schema names."""
    return b"".join(
        _write_field(int(number), value)
        for number, values in fields.items()
        for value in (values if isinstance(values, list) else [values])
    )


def _write_field(number: int, value: Any) -> bytes:
    match value:
        case int():
            return _tag(number, VARINT) + _varint(value)
        case {"fixed32": int(bits)}:
            return _tag(number, FIXED32) + bits.to_bytes(4, "little")
        case {"fixed64": int(bits)}:
            return _tag(number, FIXED64) + bits.to_bytes(8, "little")
        case {"group": dict(fields)}:
            return _tag(number, GROUP) + write(fields) + _tag(number, GROUP_END)
    data = write_guessed(value)
    return _tag(number, DELIMITED) + _varint(len(data)) + data


def write_guessed(value: Any) -> bytes:
    """Undoes `guess`."""
    if isinstance(value, str):
        return binary.from_string(value)
    return timestamps.to_message(value["timestamp"]) if "timestamp" in value else write(value)


def _tag(number: int, wire_type: int) -> bytes:
    return _varint(number << 3 | wire_type)


def _varint(value: int) -> bytes:
    value %= 1 << 64
    data = bytearray()
    while value >= 0x80:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    data.append(value)
    return bytes(data)
