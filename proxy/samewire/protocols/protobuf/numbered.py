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
from google.protobuf.timestamp_pb2 import Timestamp
from google.protobuf.unknown_fields import UnknownFieldSet

from samewire.bodies.compression import Undecodable
from samewire.model.lazy import regex
from samewire.model.text import to_bytes, to_text

MAX_DEPTH = 32  # messages within messages; each takes up to three levels of JSON, of which samewire reads 100
MAX_VALUES = 2_000_000  # two bytes on the wire can stand for a message with hundreds of default values

_SHORT = 64  # bytes; binary data up to this length is usually an id or a digest

_HEX_PREFIX = "hex_"  # with its digits it makes one word, as an id must be
_HEX = regex(rf"{_HEX_PREFIX}((?:[0-9a-fA-F]{{2}})*+)")
_NOT_TEXT = regex("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\udc80-\udcff]")

VARINT, FIXED64, DELIMITED, GROUP, GROUP_END, FIXED32 = range(6)

_HIGHEST_GUESSED = 20_000  # bytes that would have a higher field number are hardly a message
_NEGATIVE_FROM = (1 << 64) - (1 << 40)  # a lower varint with its top bit set is more likely a random id
_PLAUSIBLE_SECONDS = range(10**9, 4 * 10**9)  # from 2001 to 2096


class Budget:
    """Counts the values of one message, to bound the work that it can cause."""

    def __init__(self) -> None:
        self._left = MAX_VALUES

    def spend(self, values: int) -> None:
        self._left -= values
        if self._left < 0:
            raise Undecodable(f"a protobuf message holds more than {MAX_VALUES:,} values")


def _is_text(data: bytes) -> bool:
    """Says that bytes are UTF-8 with no control characters but tabs and line ends."""
    return not _NOT_TEXT.search(to_text(data))


def bytes_to_string(data: bytes) -> str:
    """Returns short binary data as `hex_00ff`, and any other as the text that it would be in a body.

    In base64, no secret or id could be found.
    """
    if data.startswith(_HEX_PREFIX.encode()) or (len(data) <= _SHORT and not _is_text(data)):
        return _HEX_PREFIX + data.hex()
    return to_text(data)


def string_to_bytes(text: str) -> bytes:
    """Undoes `bytes_to_string`."""
    found = _HEX.fullmatch(text)
    return bytes.fromhex(found[1]) if found else to_bytes(text)


def time_to_bytes(text: str) -> bytes:
    """Returns a time such as `2027-01-15T08:00:00Z` as a serialized `Timestamp`. Raises ValueError if it is none."""
    moment = Timestamp()
    moment.FromJsonString(text)
    return moment.SerializeToString()


class TooDeep(ValueError):
    """Groups are nested past the limit. Unlike a message, a group cannot be left as bytes."""


def unknown_fields(message: Any) -> Sequence[Any]:
    """Returns the fields that the message's type lacks. Each has a `field_number`, a `wire_type` and `data`."""
    return cast(Sequence[Any], UnknownFieldSet(message))


def parse(data: bytes) -> Sequence[Any]:
    """Returns the outermost fields of any message. Raises DecodeError."""
    return unknown_fields(Empty.FromString(data))


def read(fields: Iterable[Any], budget: Budget, depth: int = 0) -> dict[str, Any]:
    """Returns fields that have no names as a tree, such as `{"1": 5, "2": ["a", "b"]}`."""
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
    if not data or (_is_text(data) and data[0] not in b"\t\n\r"):
        return bytes_to_string(data)
    try:
        fields = read(parse(data), budget, depth)
    except (DecodeError, TooDeep):
        return bytes_to_string(data)
    if max(map(int, fields), default=0) > _HIGHEST_GUESSED or write(fields) != data:
        return bytes_to_string(data)
    if _is_timestamp(fields):
        return {"timestamp": Timestamp(seconds=fields["1"], nanos=fields.get("2", 0)).ToJsonString()}
    return fields


def _is_timestamp(fields: dict[str, Any]) -> bool:
    """Says that a message holds only plausible seconds in field 1, and perhaps nanoseconds in field 2."""
    if list(fields) not in (["1"], ["1", "2"]) or not all(isinstance(value, int) for value in fields.values()):
        return False
    return fields["1"] in _PLAUSIBLE_SECONDS and 0 < fields.get("2", 1) < 10**9


def write(fields: dict[str, Any]) -> bytes:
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
        return string_to_bytes(value)
    return time_to_bytes(value["timestamp"]) if "timestamp" in value else write(value)


def _tag(number: int, wire_type: int) -> bytes:
    return _varint(number << 3 | wire_type)


def _varint(value: int) -> bytes:
    """Writes a number seven bits at a time, the lowest first. The top bit of a byte says that another follows."""
    value %= 1 << 64
    data = bytearray()
    while value >= 0x80:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    data.append(value)
    return bytes(data)
