"""One run of the recorder in one file: locked, append-only, and synced in groups.

Lines gather in a batch while a thread writes and syncs the batch before, so one sync serves many exchanges. Only that
thread waits on the disk; all else belongs to the event loop. A line that is refused or lost is an escape, and an
escape is written ahead of every later line. If even that fails, the missing footer says so.
"""

import asyncio
import fcntl
import os
import stat
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue

from samewire.capture import Header, Reader, lines
from samewire.capture.writer import cannot_write, private, sync
from samewire.logs import Logger
from samewire.model.errors import Unverified

PATIENCE = 1.0  # seconds for one batch; an answer waits for two at most
BACKLOG = 64 << 20  # bytes that may gather while the disk is busy
LAST_WAIT = 10.0  # seconds for the disk at stop
RESERVE = 1 << 10  # bytes under the cap that are kept for the last lines
CAPPED = "the capture reached its cap, and later traffic is not in it"


@dataclass(slots=True)
class _Batch:
    notes: list[bytes] = field(default_factory=list)  # the header and escapes: tried again if the write fails
    events: list[bytes] = field(default_factory=list)
    size: int = 0  # of the events
    released: asyncio.Event = field(default_factory=asyncio.Event)
    written: threading.Event = field(default_factory=threading.Event)
    error: str = ""


class Journal:
    """Nothing is written before the first `commit`, so a proxy that fails to start leaves no run behind."""

    def __init__(self, path: Path, header: Header, cap: int, log: Logger) -> None:
        self.path = path
        self.escapes: Counter[str] = Counter()
        self.exchanges = self.unfinished = self.filtered = 0
        self._cap, self._log = cap, log
        self._loop = asyncio.get_running_loop()
        self._descriptor = _claim(path)
        self.size = self._sound_size = os.fstat(self._descriptor).st_size
        torn = self.size and os.pread(self._descriptor, 1, self.size - 1) != b"\n"
        self._events = 0
        self._next = _Batch()
        self._busy: _Batch | None = None
        self._slow = False
        self._timer: asyncio.TimerHandle | None = None
        self._queue: SimpleQueue[_Batch | None] = SimpleQueue()
        self._note(b"\n" * bool(torn) + lines.header_line(header))
        threading.Thread(target=self._work, name="samewire journal", daemon=True).start()

    @property
    def capped(self) -> bool:
        return CAPPED in self.escapes

    @property
    def idle(self) -> bool:
        return not self._busy and not self._next.events

    def append(self, line: bytes, *, closing: bool = False) -> bool:
        """Was it taken? A `closing` line ends an exchange whose request is already here, and is never refused."""
        if not closing and (reason := self._refusal(line)):
            self.escape(reason)
            return False
        self._next.events.append(line)
        self._next.size += len(line)
        self.size += len(line)
        return True

    def escape(self, reason: str) -> None:
        """Only the first of a kind is logged and gets a line, so a flood fills no disk. The footer has the counts."""
        self.escapes[reason] += 1
        if self.escapes[reason] == 1:
            self._log.warning(f"escape: {reason}; the capture is now best-effort, and traffic goes on")
            self._note(lines.escape_line(reason))
            self.commit()

    def commit(self) -> None:
        """Start writing what has gathered, unless the disk is busy: then it goes next."""
        if not self._busy and (self._next.events or self._next.notes):
            self._busy, self._next = self._next, _Batch()
            self._timer = self._loop.call_later(PATIENCE, self._give_up_waiting)
            self._queue.put(self._busy)

    async def synced(self) -> None:
        """Returns when all lines so far are on disk or counted as lost, or when the disk has proved too slow."""
        batch = self._next if self._next.events else self._busy
        self.commit()
        if batch and not self._slow:
            await batch.released.wait()

    def drain(self) -> None:
        """At stop: blocks the loop until all is written, or the disk has had its time."""
        for _ in range(2):  # the batch under way, then what gathered behind it
            self.commit()
            if batch := self._busy:
                if not batch.written.wait(LAST_WAIT):
                    return
                self._settle(batch)

    def write_footer(self) -> bool:
        """Blocks. Once the loop has let go of an idle journal, any thread may call this."""
        if not self.idle:
            return False
        last = _Batch([*self._next.notes, lines.footer_line(self._events, self.filtered, self.escapes)])
        self._write(last)
        return not last.error

    def close(self) -> None:
        """Gives up the lock."""
        if not self._busy:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        self._queue.put(None)  # the thread closes the descriptor, since a stuck write may still be using it

    def location(self) -> Path | None:
        """Where the file is now: logrotate or an operator may have moved it."""
        for path in (self.path, Path(os.path.realpath(f"/proc/self/fd/{self._descriptor}"))):
            with suppress(OSError):
                if os.path.samestat(path.stat(), os.fstat(self._descriptor)):
                    return path
        return None

    def _refusal(self, line: bytes) -> str:
        if self.capped or self.size + len(line) + RESERVE > self._cap:
            return CAPPED
        if len(line) > lines.MAX_LINE:
            return "an event is too long for a line"
        return "the disk fell too far behind the traffic" if self._next.size > BACKLOG else ""

    def _note(self, line: bytes) -> None:
        self._next.notes.append(line)
        self.size += len(line)

    def _give_up_waiting(self) -> None:
        if not self._slow:
            self._log.warning("the disk is slow: answers no longer wait for it, until it recovers")
        self._slow, self._timer = True, None
        for batch in (self._busy, self._next):
            if batch:
                batch.released.set()

    def _written(self, batch: _Batch) -> None:
        if batch is self._busy:  # `drain` may have come first
            self._settle(batch)
            if self._next.events or not batch.error:  # notes alone would spin on a full disk
                self.commit()

    def _settle(self, batch: _Batch) -> None:
        if self._timer:
            self._timer.cancel()
            self._slow = False
        if batch.error:
            self.size -= batch.size
            self._next.notes[:0] = batch.notes
            reason = f"a write failed ({batch.error})"
            if batch.events or reason not in self.escapes:
                self.escape(reason)
                self.escapes[reason] += max(len(batch.events) - 1, 0)
        else:
            self._events += len(batch.events)
        self._busy = None
        batch.released.set()

    def _work(self) -> None:
        while batch := self._queue.get():
            self._write(batch)
            batch.written.set()
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._written, batch)
        os.close(self._descriptor)

    def _write(self, batch: _Batch) -> None:
        data = memoryview(b"".join([*batch.notes, *batch.events]))
        try:
            done = 0
            while done < len(data):
                done += os.write(self._descriptor, data[done:])
            os.fsync(self._descriptor)
            self._sound_size += done
        except OSError as error:
            batch.error = error.strerror or type(error).__name__
            with suppress(OSError):  # half a line would spoil the next one too
                os.ftruncate(self._descriptor, min(self._sound_size, os.fstat(self._descriptor).st_size))


def _claim(path: Path) -> int:
    """Opens and locks a file that is new, empty, or a capture that this version can add to."""
    try:
        if path.exists():
            if not stat.S_ISREG(path.stat().st_mode):
                raise Unverified(f"cannot record to {path}: it is not a regular file")
            with path.open("rb") as file:
                start = file.read(2)
            if start == b"\x1f\x8b":
                raise Unverified(f"cannot record to {path}: it is compressed")
            if start and Reader(path).header.trace:
                raise Unverified(f"cannot record to {path}: it is a trace")
        descriptor = private(str(path), os.O_RDWR | os.O_CREAT | os.O_APPEND)
    except OSError as error:
        raise cannot_write(path, error) from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        cause = "another recorder is writing it" if isinstance(error, BlockingIOError) else error.strerror
        raise Unverified(f"cannot record to {path}: {cause}") from None
    with suppress(OSError):  # not every file system syncs a folder
        sync(path.parent)
    return descriptor
