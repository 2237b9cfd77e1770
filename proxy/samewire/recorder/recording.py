"""What lasts from start to stop: the vault, the file being written, and what the operator is told.

An exchange stays in the journal that took its request. So after a rotation the old file is finished only when its last
exchange is, and none is lost or split.
"""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from samewire.capture import Header
from samewire.logs import Logger
from samewire.model.errors import Unverified
from samewire.model.events import Sender
from samewire.recorder.cleanup import clean_up
from samewire.recorder.journal import Journal
from samewire.recorder.turns import Turns
from samewire.rules import load_redaction
from samewire.settings import RecordSettings
from samewire.vault import Vault, supplied_secrets

TICK = 0.25  # seconds
LISTED = 20  # secrets in the summary


class Recording:
    def __init__(self, path: Path, settings: RecordSettings, environ: Mapping[str, str], log: Logger) -> None:
        self.settings, self.log = settings, log
        self.requests: Counter[Sender] = Counter()
        self.filtered = 0
        self.turns = Turns()
        self._path = path
        self._redaction = load_redaction(settings.redact)
        self.vault = Vault(self._redaction, supplied_secrets(environ))
        self.journal = self._open()
        self._rotated: list[Journal] = []
        self._earlier_escapes = self._forgotten = 0
        self._warned: set[str] = set()

    async def tend(self) -> None:
        """Until cancelled: writes what nothing waits for, finishes rotated files, and logs the status."""
        every, told = self.settings.status_every, time.monotonic()
        while True:
            self._note_forgotten()
            self.journal.commit()
            for journal in self._rotated[:]:
                if journal.unfinished or not journal.idle or not self.turns.idle:  # the vault may be in use
                    journal.commit()
                else:
                    self._retire(journal)
            if every and time.monotonic() - told >= every:
                told = time.monotonic()
                self.log.info("status", **self._counts())
            await asyncio.sleep(TICK)

    def rotate(self) -> None:
        """Begins a new file under the same name. The old one gets the time in its name, unless it has been moved."""
        old = self.journal
        try:
            if old.location() == self._path:
                old.path = self._path.rename(_dated(self._path))
            self.journal = self._open()
        except (OSError, Unverified) as error:
            self.log.error(f"cannot rotate, and goes on with the old file: {error}")
            return
        self._rotated.append(old)
        self.journal.commit()
        self.log.info(f"rotated: new exchanges go to {self._path}", unfinished=old.unfinished)

    def stop(self) -> None:
        self.turns.finish()
        self._note_forgotten()
        for journal in (*self._rotated, self.journal):
            journal.drain()
            self._finish(journal, self.vault)
        self.log.info(f"stopped recording to {self._path}", **self._counts())
        for reason, times in self.journal.escapes.items():
            self.log.warning(f"the capture is best-effort: {reason}", times=times)
        if needs := self.vault.needs():
            self.log.info("clients used secrets that the daemon never issued; replay sends stand-ins, unless you set:")
        for need in needs[:LISTED]:
            self.log.info(f"  {need.variable} for {need.where} of {need.label}")
        if len(needs) > LISTED:
            self.log.info(f"  and {len(needs) - LISTED} more: see `samewire inspect {self._path}`")

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.log.warning(message)

    def _open(self) -> Journal:
        return Journal(self._path, Header(list(self._redaction.lines)), self.settings.cap, self.log)

    def _counts(self) -> dict[str, int]:
        escapes = self._earlier_escapes + sum(each.escapes.total() for each in (*self._rotated, self.journal))
        counts = {"steps": self.requests["peer"], "calls": self.requests["daemon"], "filtered": self.filtered}
        return {**counts, "bytes": self.journal.size, "escapes": escapes}

    def _note_forgotten(self) -> None:
        if self.vault.forgotten > self._forgotten:
            self._forgotten = self.vault.forgotten
            self.journal.escape("there were more secrets than the vault holds, and the oldest were forgotten")

    def _retire(self, journal: Journal) -> None:
        self._rotated.remove(journal)
        self._earlier_escapes += journal.escapes.total()
        # Searching a full file takes long, and traffic must not wait for it. The process does, before it exits.
        threading.Thread(target=self._finish, args=(journal, self.vault.snapshot())).start()

    def _finish(self, journal: Journal, vault: Vault) -> None:
        """The lock is held to the end, so that no other recorder appends to a file that is about to be replaced."""
        if not journal.write_footer():
            self.log.error(f"cannot write the footer of {journal.path}: the capture is best-effort")
        path = journal.location()
        try:
            if not path:
                self.log.warning(f"{journal.path} was deleted, or moved out of reach, while it was being written")
            elif journal.idle and (changed := clean_up(path, vault)):
                self.log.info(f"redacted values in {path} that proved secret after they were written", lines=changed)
        except Exception as error:
            cause = error.strerror if isinstance(error, OSError) else type(error).__name__
            self.log.error(f"cannot clean up {path} ({cause}); run `samewire import` on it before you share it")
        finally:
            journal.close()
        if path and journal is not self.journal:
            self.log.info(f"finished {path}")


def _dated(path: Path) -> Path:
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    names = (path.with_name(f"{path.stem}.{stamp}{f'_{n}' if n else ''}{path.suffix}") for n in count())
    return next(name for name in names if not name.exists())
