"""The capture file: its lines, a streaming reader and a plain writer. A trace is a capture too."""

from samewire.capture.lines import Header
from samewire.capture.reader import Reader
from samewire.capture.writer import Writer, replacing

__all__ = ["Header", "Reader", "Writer", "replacing"]
