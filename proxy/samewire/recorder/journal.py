"""Appends one run of the recorder to one file, which it locks, and syncs the lines in groups.

Lines gather in a batch while a thread writes and syncs the batch before, so one sync serves many exchanges. Only that
thread waits on the disk; all else belongs to the event loop. A line that is refused or lost is a gap, and a
gap is written ahead of every later line. If even that fails, the missing footer says so.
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
from samewire.capture.files import GZIP_START, InUse, cannot_write, private, sync
from samewire.capture.records import Footer, Gap
from samewire.capture.repeats import EventEncoder
from samewire.capture.writer import TOO_LONG
from samewire.logs import Logger
from samewire.model.errors import Unverified

PATIENCE = 1.0  # seconds for one batch; an answer waits for two at most
BACKLOG = 64 << 20  # bytes that may gather while the disk is busy
LAST_WAIT = 10.0  # seconds for the disk at stop
RESERVE = 1 << 10  # bytes under the cap that are kept for the last lines
CAPPED = "the capture reached its cap, and later traffic is not in it"


@dataclass(slots=True)
class _Batch:
    """Lines that are written and synced together."""

    notes: list[bytes] = field(default_factory=list)  # the header and gaps: tried again if the write fails
    events: list[bytes] = field(default_factory=list)
    size: int = 0  # of the events
    released: asyncio.Event = field(default_factory=asyncio.Event)  # answers no longer wait for it
    error: str = ""


class Journal:
    """The file being recorded. Nothing is written before the first `commit`, so a failed start leaves no run behind."""

    def __init__(self, path: Path, header: Header, cap: int, log: Logger) -> None:
        self.path = path
        self.encoder = EventEncoder()
        self.gaps: Counter[str] = Counter()
        self.unfinished = 0  # exchanges that have no last event yet
        self.filtered = 0
        self._cap, self._log = cap, log
        self._loop = asyncio.get_running_loop()
        self._descriptor = _open_and_lock(path)
        self.size = os.fstat(self._descriptor).st_size  # with the lines that are still to be written
        self._synced_size = self.size
        self._exchanges = self._events = 0
        self._gathering = _Batch()
        self._writing: _Batch | None = None
        self._written = threading.Event()  # the thread is done with `_writing`
        self._disk_is_slow = False
        self._timer: asyncio.TimerHandle | None = None
        self._batches: SimpleQueue[_Batch | None] = SimpleQueue()
        if self.size and os.pread(self._descriptor, 1, self.size - 1) != b"\n":
            self._note(b"\n")  # ends a line that a crash tore
        self._note(lines.encode(header))
        threading.Thread(target=self._write_batches, name="samewire journal", daemon=True).start()

    @property
    def capped(self) -> bool:
        return CAPPED in self.gaps

    @property
    def idle(self) -> bool:
        """Whether every event that it took is on the disk, or counted as lost."""
        return not self._writing and not self._gathering.events

    def start_exchange(self) -> int:
        """Returns the number of a new exchange, which counts as unfinished until `finish_exchange`."""
        self._exchanges += 1
        self.unfinished += 1
        return self._exchanges

    def finish_exchange(self) -> None:
        self.unfinished -= 1

    def append(self, line: bytes, *, closing: bool = False) -> bool:
        """Takes an event's line, or else notes a gap and returns False.

        A `closing` line ends an exchange whose request is already here, and is never refused.
        """
        if not closing and (reason := self._refusal(line)):
            self.encoder.forget_bodies()
            self.note_gap(reason)
            return False
        self._gathering.events.append(line)
        self._gathering.size += len(line)
        self.size += len(line)
        return True

    def note_gap(self, reason: str) -> None:
        """Counts a gap. Only the first of a kind is logged and gets a line, so a flood fills no disk."""
        self.gaps[reason] += 1
        if self.gaps[reason] == 1:
            self._log.warning(f"gap: {reason}; the capture is now best-effort, and traffic goes on")
            self._note(lines.encode(Gap(reason)))
            self.commit()

    def commit(self) -> None:
        """Starts to write what has gathered. If the disk is busy, that is written next."""
        if not self._writing and (self._gathering.events or self._gathering.notes):
            self._writing, self._gathering = self._gathering, _Batch()
            self._written.clear()
            self._timer = self._loop.call_later(PATIENCE, self._give_up_waiting)
            self._batches.put(self._writing)

    async def synced(self) -> None:
        """Returns when all lines so far are on disk or counted as lost, or when the disk has proved too slow."""
        batch = self._gathering if self._gathering.events else self._writing
        self.commit()
        if batch and not self._disk_is_slow:
            await batch.released.wait()

    def drain(self) -> None:
        """Blocks the loop until all is written, or the disk has had its time. This is for the stop."""
        for _ in range(2):  # the batch under way, then what gathered behind it
            self.commit()
            if batch := self._writing:
                if not self._written.wait(LAST_WAIT):
                    return
                self._account_for(batch)

    def write_footer(self) -> bool:
        """Blocks, and returns whether it worked. Any thread may call it, once the loop has let go of the journal."""
        if not self.idle:
            return False
        footer = Footer(self._events, self.filtered, dict(self.gaps))
        last = _Batch([*self._gathering.notes, lines.encode(footer)])
        self._write(last)
        return not last.error

    def close(self) -> None:
        """Gives up the lock, and ends the thread."""
        if not self._writing:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        self._batches.put(None)  # the thread closes the descriptor, since a stuck write may still be using it

    def location(self) -> Path | None:
        """Returns where the file is now: logrotate or an operator may have moved it."""
        for path in (self.path, Path(os.path.realpath(f"/proc/self/fd/{self._descriptor}"))):
            with suppress(OSError):
                if os.path.samestat(path.stat(), os.fstat(self._descriptor)):
                    return path
        return None

    def _refusal(self, line: bytes) -> str:
        """Returns why a line cannot be taken, if there is a reason."""
        if self.capped or self.size + len(line) + RESERVE > self._cap:
            return CAPPED
        if len(line) > lines.MAX_LINE:
            return TOO_LONG
        if self._gathering.size > BACKLOG:
            return "the disk fell too far behind the traffic"
        return ""

    def _note(self, line: bytes) -> None:
        self._gathering.notes.append(line)
        self.size += len(line)

    def _give_up_waiting(self) -> None:
        if not self._disk_is_slow:
            self._log.warning("the disk is slow: answers no longer wait for it, until it recovers")
        self._disk_is_slow, self._timer = True, None
        for batch in (self._writing, self._gathering):
            if batch:
                batch.released.set()

    def _after_write(self, batch: _Batch) -> None:
        if batch is self._writing:  # `drain` may have come first
            self._account_for(batch)
            if self._gathering.events or not batch.error:  # notes alone would spin on a full disk
                self.commit()

    def _account_for(self, batch: _Batch) -> None:
        """Counts a batch that the thread is done with, as stored or as lost, and lets its answers go."""
        if self._timer:
            self._timer.cancel()
            self._disk_is_slow = False
        if batch.error:
            self._count_as_lost(batch)
        else:
            self._events += len(batch.events)
        self._writing = None
        batch.released.set()

    def _count_as_lost(self, batch: _Batch) -> None:
        self.size -= batch.size
        self.encoder.forget_bodies()
        self._gathering.notes[:0] = batch.notes
        reason = f"a write failed ({batch.error})"
        if batch.events or reason not in self.gaps:
            self.note_gap(reason)
            self.gaps[reason] += max(len(batch.events) - 1, 0)

    def _write_batches(self) -> None:
        """Runs in the journal's thread, until `close`."""
        while batch := self._batches.get():
            self._write(batch)
            self._written.set()
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._after_write, batch)
        os.close(self._descriptor)

    def _write(self, batch: _Batch) -> None:
        data = memoryview(b"".join([*batch.notes, *batch.events]))
        try:
            done = 0
            while done < len(data):
                done += os.write(self._descriptor, data[done:])
            os.fsync(self._descriptor)
            self._synced_size += done
        except OSError as error:
            batch.error = error.strerror or type(error).__name__
            with suppress(OSError):  # half a line would spoil the next one too
                os.ftruncate(self._descriptor, min(self._synced_size, os.fstat(self._descriptor).st_size))


def _open_and_lock(path: Path) -> int:
    """Opens a file for appending, and locks it. Raises InUse if another recorder holds it."""
    try:
        if path.exists():
            _check_appendable(path)
        descriptor = private(str(path), os.O_RDWR | os.O_CREAT | os.O_APPEND)
    except OSError as error:
        raise cannot_write(path, error) from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError):
            raise InUse(f"cannot record to {path}: another recorder is writing it") from None
        raise Unverified(f"cannot record to {path}: {error.strerror}") from None
    with suppress(OSError):  # not every file system syncs a folder
        sync(path.parent)
    return descriptor


def _check_appendable(path: Path) -> None:
    """Refuses a file unless it is empty, or a capture that this version can add to."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise Unverified(f"cannot record to {path}: it is not a regular file")
    with path.open("rb") as file:
        start = file.read(2)
    if start == GZIP_START:
        raise Unverified(f"cannot record to {path}: it is compressed")
    if start and Reader(path).header.trace:
        raise Unverified(f"cannot record to {path}: it is a trace")
