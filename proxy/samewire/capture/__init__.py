"""The capture file: its lines, a streaming reader and a plain writer. A trace is a capture too."""

from samewire.capture.files import replacing
from samewire.capture.reader import Reader
from samewire.capture.records import Header
from samewire.capture.writer import Writer

__all__ = ["Header", "Reader", "Writer", "replacing"]
