"""Opens, locks and replaces the files that hold traffic. Only their owner may read them."""

import fcntl
import gzip
import io
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from samewire.model.errors import Unverified

GZIP_START = b"\x1f\x8b"
_READ_BUFFER = 1 << 19  # a line that fits is read in one piece


class InUse(Unverified):
    """A recorder is writing the file."""


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """Opens a file, or its gzip copy. A failure to read it, also within the block, becomes a clear error."""
    try:
        with io.BufferedReader(io.FileIO(path), _READ_BUFFER) as raw:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=raw)) if raw.peek(2).startswith(GZIP_START) else raw
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise Unverified(f"cannot read {path}: the gzip file is cut or damaged") from None
    except OSError as error:
        raise Unverified(f"cannot read {path}: {error.strerror}") from None


def private(path: str, flags: int) -> int:
    """Opens a file so that only its owner may read it, even if it was there before. Pass it as `opener`."""
    descriptor = os.open(path, flags, 0o600)
    if os.path.isfile(path):  # not a device such as /dev/null
        with suppress(OSError):  # some file systems have no modes
            os.fchmod(descriptor, 0o600)
    return descriptor


def cannot_write(path: Path, error: OSError) -> Unverified:
    return Unverified(f"cannot write {path}: {error.strerror}")


def sync(path: Path) -> None:
    """Makes a file durable, or the names in a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def refuse_if_in_use(path: Path) -> None:
    """Raises InUse if a recorder holds the file: all that it wrote from now on would be lost."""
    if not path.is_file():
        return
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InUse(f"cannot write {path}: a recorder is writing it; stop the recorder, or name another file") from None
    except OSError:
        return  # a recorder could not have opened or locked it either


@contextmanager
def replacing(path: Path, *, lock_is_ours: bool = False) -> Iterator[Path]:
    """Gives a temporary file, mode 0600, that atomically becomes `path` if the block succeeds."""
    final = Path(os.path.realpath(path))  # keep a symbolic link, and replace what it points at
    if final.exists() and not final.is_file():
        raise Unverified(f"cannot write {path}: it is not a regular file")
    if not lock_is_ours:
        refuse_if_in_use(path)
    try:
        descriptor, name = tempfile.mkstemp(dir=final.parent, prefix=f".{final.name}.", suffix=".tmp")
    except OSError as error:
        raise cannot_write(path, error) from None
    os.close(descriptor)
    try:
        yield Path(name)
        if not lock_is_ours:  # a recorder may have started meanwhile
            refuse_if_in_use(path)
        sync(Path(name))
        os.replace(name, final)
        with suppress(OSError):  # not every file system syncs a folder
            sync(final.parent)
    except OSError as error:
        raise cannot_write(path, error) from None
    except Unverified as error:  # the user never heard of the temporary file
        raise type(error)(str(error).replace(name, str(path))) from None
    finally:
        Path(name).unlink(missing_ok=True)
