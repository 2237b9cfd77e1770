"""Keeps a private file equal to what is committed in a database that others are writing.

It reads the database and its WAL or journal as plain files, without a lock. A read that may have seen half of a write
is made again.
"""

import fcntl
import os
import struct
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from samewire.model.errors import Unverified

MAGIC = b"SQLite format 3\0"
_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
_IN_WAL_MODE = b"\2"  # the 19th byte of such a database
_PENDING_BYTE = 1 << 30  # where SQLite's locks begin
_SHARED = fcntl.LOCK_SH | fcntl.LOCK_NB
_CHUNK = 1 << 17
RECENT_NS = 50_000_000  # a file's time is coarse: two writes that are this close may leave the same one
_PATIENCE = 30  # seconds

Stamp = list[tuple[int, int, int]]


def read(path: Path | str, size: int) -> bytes:
    """Returns the first bytes of a file, or none if it is missing."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(size)
    except FileNotFoundError:
        return b""


def write(file: BinaryIO, data: bytes, offset: int) -> None:
    file.seek(offset)
    file.write(data)
    file.flush()


def page_size(header: bytes) -> int:
    size = int.from_bytes(header[16:18])
    return size if size >= 512 else 65536


def stamp(path: Path) -> Stamp:
    """Returns the inode, size and time of a database and of its WAL or journal, without reading any."""
    found = []
    for name in (path, f"{path}-wal", f"{path}-journal"):
        with suppress(FileNotFoundError):
            status = os.stat(name)
            found.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return found


class Mirror:
    """Copies the database at `path` into `file`. If the two are equal already, `known` is the database's stamp."""

    def __init__(self, path: Path, file: BinaryIO, known: Stamp | None = None) -> None:
        self._path, self._file, self._known = path, file, known
        self._wal_header, self._wal_end = b"", 0  # the WAL that `file` is up to date with, and how far
        self._open = ExitStack()
        self._live: BinaryIO | None = None  # it stays open, since closing it would drop our lock
        self._keeps_wal = False
        self.lost_wal = False  # commits were found without their WAL, or the one that we followed was deleted
        self._changed: set[int] = set()
        self.is_behind = False  # the last update left some commits

    def close(self) -> None:
        self._open.close()
        self._live, self._wal_header, self._keeps_wal = None, b"", False

    def update(self, leave: int = 0) -> set[int]:
        """Catches up, and returns the numbers of the pages that may have changed.

        From a WAL it takes at least one commit, and leaves up to `leave` of the newest for later updates.
        """
        deadline = time.monotonic() + _PATIENCE
        self._changed = set()
        while (before := stamp(self._path)) != self._known:
            is_recent = any(abs(time.time_ns() - written) < RECENT_NS for _, _, written in before)
            self._known, self.is_behind = None, False
            with suppress(FileNotFoundError):  # a WAL or journal goes when its writer is done
                if self._read(before, is_recent, leave):
                    self._known = None if is_recent or self.is_behind else before
                    break
            if time.monotonic() > deadline:
                raise Unverified(f"{self._path.name} was written without a pause for {_PATIENCE} s")
        return self._changed

    def keep_wal(self) -> None:
        """Holds the locks of an idle connection, once a WAL was lost.

        The last connection to close deletes the WAL, and only the WAL tells us what each commit wrote. Taken any
        sooner, the locks would keep a build from choosing another journal or locking mode when it first connects.
        """
        if not self.lost_wal or self._keeps_wal:
            return
        with suppress(OSError):  # the build is just opening or closing it: the next look is another chance
            live = self._opened()
            if os.pread(live, 1, 18) == _IN_WAL_MODE:
                fcntl.lockf(live, _SHARED, 510, _PENDING_BYTE + 2)
            if os.pread(live, 1, 18) != _IN_WAL_MODE:
                fcntl.lockf(live, fcntl.LOCK_UN)
                return
            # Without this second lock, each connection would index the WAL anew, and none would ever reset it.
            index = Path(f"{self._path}-shm")
            fcntl.lockf(self._open.enter_context(index.open("rb")), _SHARED, 1, 128)
            self._keeps_wal = True

    def _opened(self) -> int:
        if not self._live or os.fstat(self._live.fileno()).st_ino != self._path.stat().st_ino:
            self.close()
            self._live = self._open.enter_context(self._path.open("rb", buffering=0))
        return self._live.fileno()

    def _read(self, before: Stamp, is_recent: bool, leave: int) -> bool:
        """Reads once, and says whether what it read is one committed state."""
        if not self._path.exists():
            self.close()
            self._cut(0)
            return True
        live = self._opened()
        # A page that is written to the database while we read has its committed form in the WAL or the journal.
        # So the read counts if that file has the same header afterwards.
        followed, self._wal_header = self._wal_header, b""
        header = read(f"{self._path}-wal", 32)
        if followed and header != followed and not any(header[12:16]):  # a WAL that is only reset counts up there
            self.lost_wal = True
        if len(header) == 32:
            if header != followed:
                self._read_database(live)
                self._wal_end = 32
            # If the database has changed, a checkpoint may have copied any commit into it, so we must take them all.
            self._read_wal(header, 0 if self._changed else leave)
            if read(f"{self._path}-wal", 32) == header:
                self._wal_header = header
            return bool(self._wal_header)
        if (header := read(f"{self._path}-journal", 28)).startswith(_JOURNAL_MAGIC):
            self._read_database(live)
            self._read_journal()
            return read(f"{self._path}-journal", 28) == header
        if is_recent and _is_locked(live):
            time.sleep(0.0002)
            return False
        found_changes = self._read_database(live)
        self.lost_wal |= found_changes
        return stamp(self._path) == before and not (is_recent and found_changes)

    def _read_database(self, live: int) -> bool:
        """Compares the whole file, and says whether it differed."""
        header = os.pread(live, 100, 0)
        write(self._file, header, 0)
        size, offset, differed = page_size(header), 0, False
        while chunk := os.pread(live, _CHUNK, offset):
            held = os.pread(self._file.fileno(), _CHUNK, offset)
            if chunk != held:
                differed = True
                for start in range(0, len(chunk), size):
                    if chunk[start : start + size] != held[start : start + size]:
                        self._changed.add((offset + start) // size + 1)
                write(self._file, chunk, offset)
            offset += _CHUNK
        self._cut(os.fstat(live).st_size)
        return differed

    def _read_wal(self, header: bytes, leave: int) -> None:
        size = int.from_bytes(header[8:12])
        with open(f"{self._path}-wal", "rb", buffering=0) as file:
            wal, offset, commits = file.fileno(), self._wal_end, []
            while (frame := os.pread(wal, 24, offset))[8:16] == header[16:24]:  # older frames have another salt
                if any(frame[4:8]):  # the size of the database, which only the last frame of a commit gives
                    commits.append((offset, frame))
                offset += 24 + size
            for index, (offset, frame) in enumerate(commits):
                if self._changed and index and len(commits) - index <= leave:
                    self.is_behind = True
                    break
                previous = os.pread(wal, 8, offset - size - 8) if offset > 32 else header[24:]
                if _checksum(header, previous, frame[:8] + os.pread(wal, size, offset + 24)) != frame[16:]:
                    break  # it is still being written
                for start in range(self._wal_end, offset + 1, 24 + size):
                    data = os.pread(wal, 24 + size, start)
                    if data[8:16] != header[16:24]:
                        return  # the build has begun the WAL anew
                    self._put(int.from_bytes(data[:4]), data[24:], size)
                self._cut(int.from_bytes(frame[4:8]) * size)
                self._wal_end = offset + 24 + size

    def _read_journal(self) -> None:
        """Undoes the transaction that is under way, or that a crash cut short."""
        with open(f"{self._path}-journal", "rb") as journal:
            while len(header := journal.read(28)) == 28 and header.startswith(_JOURNAL_MAGIC):
                count, nonce, pages_before, sector, size = struct.unpack_from(">5I", header, 8)
                journal.seek(sector - 28, os.SEEK_CUR)
                for _ in range(count):
                    number, page, checksum = int.from_bytes(journal.read(4)), journal.read(size), journal.read(4)
                    if not number or checksum != ((nonce + sum(page[size - 200 : 0 : -200])) % 2**32).to_bytes(4):
                        break
                    self._put(number, page, size)
                self._cut(pages_before * size)
                journal.seek(-journal.tell() % sector, os.SEEK_CUR)

    def _cut(self, length: int) -> None:
        size = page_size(os.pread(self._file.fileno(), 100, 0))
        self._changed.update(range(length // size + 1, os.fstat(self._file.fileno()).st_size // size + 1))
        self._file.truncate(length)

    def _put(self, number: int, page: bytes, size: int) -> None:
        if number > 1 or page[100:] != os.pread(self._file.fileno(), size - 100, 100):
            self._changed.add(number)
        write(self._file, page, (number - 1) * size)


def _is_locked(live: int) -> bool:
    """Says whether a writer has the database to itself. Asking takes no lock."""
    os.lseek(live, _PENDING_BYTE, os.SEEK_SET)
    try:
        os.lockf(live, os.F_TEST, 1)
    except (BlockingIOError, PermissionError):
        return True
    return False


def _checksum(wal_header: bytes, previous: bytes, data: bytes) -> bytes:
    if len(previous) != 8 or len(data) % 8:
        return b""
    first, second = struct.unpack(">II", previous)
    for one, other in struct.iter_unpack(">II" if wal_header[3] & 1 else "<II", data):
        first = (first + one + second) & 0xFFFFFFFF
        second = (second + other + first) & 0xFFFFFFFF
    return struct.pack(">II", first, second)
