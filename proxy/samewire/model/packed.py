"""MessagePack and CBOR as JSON text, and back. Several values in a row are JSON Lines.

What JSON lacks is spelled out, so that it comes back and a change of type shows: `{"#as bytes": "abc"}`, and `"#7"` for
the key 7. A *packing* is the name of a format, with `+sized` if each value follows its length, and `+float32`.
"""

import io
import json
import re
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

import cbor2
import msgpack

from samewire.model.places import AS

_MOST_VALUES = 1_000_000
_DEEPEST = 100
_KEY_DEPTH = 30  # what a key counts for, since each key within a key doubles the escapes
_LONGEST_HEX = 64  # bytes; ids and tokens are no longer
_LENGTH = re.compile(rb"[\x80-\xff]{0,4}[\x01-\x7f]")
_WORDS = re.compile(rb"[a-z]{5}|[ -~]{12}")
_UNDEFINED = 23  # its number among the simple values of CBOR


class TooLarge(Exception):
    """The data has more values or levels than are unpacked."""


class _Pairs(list[tuple[Any, Any]]):
    """A map whose keys may be of any type."""


class _RawTags(dict[int, Any]):
    """Keeps each CBOR tag as it is. The library would turn several into one Python type, and follow references."""

    def __missing__(self, tag: int) -> Any:
        return lambda value, immutable: cbor2.CBORTag(tag, value)


def unpack(data: bytes, packing: str) -> str:
    """Raises TooLarge, or ValueError unless the data is nothing but maps and lists in that packing."""
    counter, lines = count(), []
    try:
        pieces = _sized_pieces(data) if "+sized" in packing else [data]
        for value in (value for piece in pieces for value in _values(piece, packing)):
            if not isinstance(value, list | Mapping | cbor2.CBORTag):
                raise ValueError("almost any bytes are a row of numbers and texts")
            lines.append(json.dumps(_spelled(value, counter, 0), ensure_ascii=False))
    except (msgpack.UnpackException, cbor2.CBORError) as error:
        if isinstance(error, msgpack.StackError) or "nesting depth" in str(error):
            raise TooLarge from None
        raise ValueError("not packed") from None
    return "\n".join(lines)


def _sized_pieces(data: bytes) -> Iterator[bytes]:
    """Each piece follows its length, which has seven bits in each byte, the lowest first."""
    end = 0
    while length := _LENGTH.match(data, end):
        end = length.end() + sum((byte & 0x7F) << 7 * index for index, byte in enumerate(length[0]))
        yield data[length.end() : end]
    if end != len(data):
        raise ValueError("the lengths do not add up")


def _with_size(data: bytes) -> bytes:
    *low, high = (len(data) >> shift & 0x7F for shift in range(0, len(data).bit_length(), 7))
    return bytes([*(bits | 0x80 for bits in low), high]) + data


def _values(data: bytes, packing: str) -> Iterator[Any]:
    stream = io.BytesIO(data)
    if packing.startswith("cbor"):
        while stream.tell() < len(data):
            yield cbor2.load(stream, semantic_decoders=_RawTags(), allow_duplicate_keys=False)
        return
    unpacker = msgpack.Unpacker(stream, max_buffer_size=len(data))
    while (start := unpacker.tell()) < len(data):
        unpacker.skip()  # so no memory is taken for a length that the data does not keep
        yield msgpack.unpackb(data[start : unpacker.tell()], strict_map_key=False, object_pairs_hook=_Pairs)


def _spelled(value: Any, counter: Iterator[int], depth: int) -> Any:
    """Returns a value in the types of JSON."""
    if next(counter) > _MOST_VALUES or depth > _DEEPEST:
        raise TooLarge
    match value:
        case _Pairs() | Mapping():
            pairs = value if isinstance(value, _Pairs) else value.items()
            members = {_key(key, counter, depth): _spelled(each, counter, depth + 1) for key, each in pairs}
            if len(members) < len(pairs):
                raise ValueError("a key stands twice")
            return members
        case bytes():
            text = value.decode("utf-8", "surrogateescape")
            is_text = len(value) > _LONGEST_HEX or text.isprintable() or _WORDS.search(value)  # it may hold a secret
            return {f"{AS}bytes": text} if is_text else {f"{AS}hex": value.hex()}
        case float() if value.is_integer():
            return {f"{AS}float": value}
        case msgpack.Timestamp():
            return {f"{AS}nanoseconds": value.to_unix_nano()}
        case msgpack.ExtType():
            return {f"{AS}extension {value.code}": _spelled(value.data, counter, depth + 1)}
        case cbor2.CBORTag():
            return {f"{AS}tag {value.tag}": _spelled(value.value, counter, depth + 1)}
        case cbor2.CBORSimpleValue() | cbor2.undefined:
            return {f"{AS}simple": getattr(value, "value", _UNDEFINED)}
        case list() | tuple():
            return [_spelled(item, counter, depth + 1) for item in value]
    return value


def _key(key: Any, counter: Iterator[int], depth: int) -> str:
    if isinstance(key, str) and not key.startswith("#"):
        return key
    return "#" + json.dumps(_spelled(key, counter, depth + _KEY_DEPTH))


def pack(text: str, packing: str) -> bytes:
    """Raises ValueError if an edit has left a text that does not fit the packing."""
    try:
        values = [json.loads(line, object_hook=_unspelled) for line in text.split("\n")]
        if packing.startswith("cbor"):
            pieces = [cbor2.dumps(value) for value in values]
        else:
            pieces = [msgpack.packb(value, use_single_float="+float32" in packing) for value in values]
    except (TypeError, AttributeError, OverflowError, RuntimeError, cbor2.CBORError):
        raise ValueError("cannot be packed") from None
    return b"".join(map(_with_size, pieces) if "+sized" in packing else pieces)


def _unspelled(members: dict[str, Any]) -> Any:
    """Undoes `_spelled` for one object, whose members are done already."""
    name = next(iter(members), "")
    if not name.startswith(AS):
        return {_unspelled_key(key): each for key, each in members.items()}
    value = members[name]
    match name.removeprefix(AS).split():
        case ["bytes"]:
            return value.encode("utf-8", "surrogateescape")
        case ["hex"]:
            return bytes.fromhex(value)
        case ["float"]:
            return float(value)
        case ["nanoseconds"]:
            return msgpack.Timestamp.from_unix_nano(value)
        case ["extension", code]:
            return msgpack.ExtType(int(code), value)
        case ["tag", tag]:
            return cbor2.CBORTag(int(tag), value)
    return cbor2.undefined if value == _UNDEFINED else cbor2.CBORSimpleValue(value)


def _unspelled_key(key: str) -> Any:
    value = json.loads(key[1:], object_hook=_unspelled) if key.startswith("#") else key
    return tuple(value) if isinstance(value, list) else value
