"""Writes a `Timestamp` as a time that the clock can read and move."""

from google.protobuf.timestamp_pb2 import Timestamp

_FIRST, _LAST = -62135596800, 253402300799  # the years 1 and 9999


def is_valid(seconds: int, nanos: int) -> bool:
    return _FIRST <= seconds <= _LAST and 0 <= nanos < 10**9


def to_string(seconds: int, nanos: int) -> str:
    return Timestamp(seconds=seconds, nanos=nanos).ToJsonString()


def to_message(text: str) -> bytes:
    """Returns the serialized `Timestamp`. Raises ValueError if the text is no time."""
    moment = Timestamp()
    moment.FromJsonString(text)
    return moment.SerializeToString()
