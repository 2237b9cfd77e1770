"""Holds what lasts from start to stop: the vault, the queue before it, and the file being written.

An exchange stays in the journal that took its request. So after a rotation the old file is finished only when its last
exchange is, and none is lost or split.
"""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path

from samewire.capture import Header, Reader
from samewire.events import Sender
from samewire.logs import Logger
from samewire.model.errors import Unverified
from samewire.protocols.codecs import Codecs, schemas_in
from samewire.recorder.cleanup import clean_up
from samewire.recorder.journal import Journal
from samewire.recorder.queue import RedactionQueue
from samewire.rules import load_redaction
from samewire.settings import RecordSettings
from samewire.vault import Vault, supplied_secrets

TICK = 0.25  # seconds
PROGRESS_EVERY = 2.0  # seconds
LISTED = 20  # secrets in the summary
_READ_AT_THE_END = 4 << 20  # bytes; a larger capture would keep the recorder from stopping at once


class Recording:
    """One run of the recorder. Make it inside an event loop, run `maintain` as a task, and call `stop` at the end."""

    def __init__(self, path: Path, settings: RecordSettings, environ: Mapping[str, str], log: Logger) -> None:
        self.settings, self.log = settings, log
        self.requests: Counter[Sender] = Counter()  # those that were stored
        self.queue = RedactionQueue()
        self.codecs = Codecs(schemas_in(settings.proto))
        self._path = path
        self._redaction = load_redaction(settings.redact)
        self.vault = Vault(self._redaction, supplied_secrets(environ))
        self.journal = self._open_journal()
        self._rotated: list[Journal] = []  # earlier files that are not finished yet
        self._filtered = 0
        self._finished_gaps = 0  # in earlier files that are finished
        self._forgotten_secrets = 0
        self._warned: set[str] = set()

    async def maintain(self) -> None:
        """Writes the lines that nothing waits for, finishes rotated files and logs the status, until cancelled."""
        status_every, last_status = self.settings.status_every, time.monotonic()
        while True:
            self._note_forgotten_secrets()
            self.journal.commit()
            for journal in self._rotated[:]:
                if journal.unfinished or not journal.idle or not self.queue.idle:  # the vault may be in use
                    journal.commit()
                else:
                    self._finish_in_background(journal)
            if status_every and time.monotonic() - last_status >= status_every:
                last_status = time.monotonic()
                self.log.info("status", **self._counts())
            await asyncio.sleep(TICK)

    def rotate(self) -> None:
        """Begins a new file under the same name. The old one gets the time in its name, unless it has been moved."""
        old = self.journal
        try:
            if old.location() == self._path:
                old.path = self._path.rename(_dated(self._path))
            self.journal = self._open_journal()
        except (OSError, Unverified) as error:
            self.log.error(f"cannot rotate, and goes on with the old file: {error}")
            return
        self._rotated.append(old)
        self.journal.commit()
        self.log.info(f"rotated: new exchanges go to {self._path}", unfinished=old.unfinished)

    def stop(self) -> None:
        """Blocks until every file is finished, and logs the summary. End the open exchanges first."""
        self.queue.finish(_progress(self.log, "redacting the last large bodies"))
        self._note_forgotten_secrets()
        for journal in (*self._rotated, self.journal):
            journal.drain()
            self._finish(journal, self.vault)
        log_summary(self.log, self._path, self._counts(), self.journal.gaps, self.vault)

    def count_filtered(self) -> None:
        """Counts a request that the filter leaves out."""
        self._filtered += 1
        self.journal.filtered += 1

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.log.warning(message)

    def _open_journal(self) -> Journal:
        return Journal(self._path, Header(list(self._redaction.lines)), self.settings.cap, self.log)

    def _counts(self) -> dict[str, int]:
        open_gaps = sum(journal.gaps.total() for journal in (*self._rotated, self.journal))
        return {
            "steps": self.requests["peer"],
            "calls": self.requests["daemon"],
            "filtered": self._filtered,
            "bytes": self.journal.size,
            "escapes": self._finished_gaps + open_gaps,
        }

    def _note_forgotten_secrets(self) -> None:
        if self.vault.forgotten > self._forgotten_secrets:
            self._forgotten_secrets = self.vault.forgotten
            self.journal.note_gap("there were more secrets than the vault holds, and the oldest were forgotten")

    def _finish_in_background(self, journal: Journal) -> None:
        self._rotated.remove(journal)
        self._finished_gaps += journal.gaps.total()
        # Searching a full file takes long, and traffic must not wait for it. The process does, before it exits.
        threading.Thread(target=self._finish, args=(journal, self.vault.snapshot())).start()

    def _finish(self, journal: Journal, vault: Vault) -> None:
        """Writes a file's footer, cleans the file up, and closes it.

        The lock is held to the end, so that no other recorder appends to a file that is about to be replaced.
        """
        if not journal.write_footer():
            self.log.error(f"cannot write the footer of {journal.path}: the capture is best-effort")
        path = journal.location()
        if not path:
            self.log.warning(f"{journal.path} was deleted, or moved out of reach, while it was being written")
        elif journal.idle:
            self._clean_up(path, vault)
        journal.close()
        if path and journal is not self.journal:
            self.log.info(f"finished {path}")

    def _clean_up(self, path: Path, vault: Vault) -> None:
        progress = _progress(self.log, f"searching {path} for values that proved secret after they were written")
        try:
            changed = clean_up(path, vault, progress)
        except Exception as error:
            cause = error.strerror if isinstance(error, OSError) else type(error).__name__
            self.log.error(f"cannot clean up {path} ({cause}); run `samewire import` on it before you share it")
            return
        if changed:
            self.log.info(f"redacted values in {path} that proved secret after they were written", lines=changed)


def _dated(path: Path) -> Path:
    """Returns a free name for a rotated file, such as capture.20260301T120000Z.jsonl."""
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    stamps = (f"{stamp}_{number}" if number else stamp for number in count())
    names = (path.with_name(f"{path.stem}.{each}{path.suffix}") for each in stamps)
    return next(name for name in names if not name.exists())


def _progress(log: Logger, task: str) -> Callable[[int, int], None]:
    """Returns a function that is told how much of a task is done, and logs that every few seconds."""
    due = time.monotonic() + PROGRESS_EVERY

    def report(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + PROGRESS_EVERY
            log.info(f"still {task}", percent=100 * done // max(total, 1))

    return report


def log_summary(log: Logger, path: Path, counts: Mapping[str, int], gaps: Mapping[str, int], vault: Vault) -> None:
    """Logs how much was recorded, what the capture lacks, and what a replay will need."""
    log.info(f"stopped recording to {path}", **counts)
    for reason, times in gaps.items():
        log.warning(f"the capture is best-effort: {reason}", times=times)
    _log_needs(log, path)
    if rules := vault.keep_rules():
        log.info("some secrets may be ids, which replay must send as they are; if so, pass --redact a file with:")
        log.info("  everywhere:")
        for rule in rules:
            log.info(f"    {rule}")


def _log_needs(log: Logger, path: Path) -> None:
    """Logs the variables that a replay needs. They are named by step, so the file is read with its earlier runs."""
    from samewire.judge.plan import make_plan  # not before the end, since a recorder has to start quickly

    try:
        needs = make_plan(Reader(path)).needs if path.stat().st_size <= _READ_AT_THE_END else None
    except (OSError, Unverified):
        return
    if needs is None:
        log.info(f"`samewire inspect {path}` lists the secrets that a replay needs")
        return
    if needs:
        log.info("clients used secrets that the daemon never issued; replay sends stand-ins, unless you set:")
    for need in needs[:LISTED]:
        log.info(f"  {need.variables} for {need.whose()}")
    if len(needs) > LISTED:
        log.info(f"  and {len(needs) - LISTED} more: see `samewire inspect {path}`")
