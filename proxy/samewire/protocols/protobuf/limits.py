"""Bounds the work that one message can cause."""

from samewire.bodies.compression import Undecodable

MAX_DEPTH = 32  # messages within messages; each takes up to three levels of JSON, of which samewire reads 100
MAX_VALUES = 2_000_000  # two bytes on the wire can stand for a message with hundreds of default values


class Budget:
    """Counts the values of one message."""

    def __init__(self) -> None:
        self._left = MAX_VALUES

    def spend(self, values: int) -> None:
        self._left -= values
        if self._left < 0:
            raise Undecodable(f"a protobuf message holds more than {MAX_VALUES:,} values")
