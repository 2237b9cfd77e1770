"""Writes a whole capture or trace in one go. The recorder, which must survive a crash, has a writer of its own."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from samewire.capture import lines
from samewire.capture.lines import Header
from samewire.model.errors import Unverified
from samewire.model.events import Redacted


def private(path: str, flags: int) -> int:
    """An opener for a file that only its owner may read, even if it was there before."""
    descriptor = os.open(path, flags, 0o600)
    if os.path.isfile(path):  # not a device such as /dev/null
        with suppress(OSError):  # some file systems have no modes
            os.fchmod(descriptor, 0o600)
    return descriptor


def cannot_write(path: Path, error: OSError) -> Unverified:
    return Unverified(f"cannot write {path}: {error.strerror}")


class Writer:
    """Leaving the context by an exception writes no footer, so the file shows that it is incomplete."""

    def __init__(self, path: Path, header: Header) -> None:
        self.path = Path(path)
        self._events = 0
        try:
            self._file = open(path, "wb", buffering=1 << 16, opener=private)  # noqa: SIM115 - `close` closes it
        except OSError as error:
            raise cannot_write(self.path, error) from None
        self._put(lines.header_line(header))

    def write(self, event: Redacted) -> None:
        if len(line := lines.event_line(event)) > lines.MAX_LINE:
            self.escape("an event is too long for a line")
        else:
            self._put(line)
            self._events += 1

    def escape(self, reason: str) -> None:
        self._put(lines.escape_line(reason))

    def close(self) -> None:
        if not self._file.closed:
            try:
                with self._file:
                    self._file.write(lines.footer_line(self._events))
            except OSError as error:
                raise cannot_write(self.path, error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            with suppress(OSError):  # the first error is the one to report
                self._file.close()

    def _put(self, line: bytes) -> None:
        try:
            self._file.write(line)
        except OSError as error:
            raise cannot_write(self.path, error) from None


def sync(path: Path) -> None:
    """Make a file durable, or the names in a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file, mode 0600, that atomically becomes `path` if the block succeeds."""
    final = Path(os.path.realpath(path))  # keep a symbolic link, and replace what it points at
    if final.exists() and not final.is_file():
        raise Unverified(f"cannot write {path}: it is not a regular file")
    try:
        descriptor, name = tempfile.mkstemp(dir=final.parent, prefix=f".{final.name}.", suffix=".tmp")
    except OSError as error:
        raise cannot_write(path, error) from None
    os.close(descriptor)
    try:
        yield Path(name)
        try:
            sync(Path(name))
            os.replace(name, final)
        except OSError as error:
            raise cannot_write(path, error) from None
        with suppress(OSError):  # not every file system syncs a folder
            sync(final.parent)
    finally:
        Path(name).unlink(missing_ok=True)
