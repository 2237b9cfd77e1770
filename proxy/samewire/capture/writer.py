"""Writes a whole capture or trace in one go. The recorder, which must survive a crash, has a writer of its own."""

from contextlib import suppress
from pathlib import Path
from typing import Self

from samewire.capture import lines
from samewire.capture.cut_secrets import hide_cut_secrets
from samewire.capture.files import cannot_write, private, refuse_if_in_use
from samewire.capture.records import Footer, Gap, Header
from samewire.capture.repeats import EventEncoder
from samewire.events import Redacted
from samewire.events.pieces import CUT_TAG

TOO_LONG = "an event is too long for a line"


class Writer:
    """Writes one run. Leaving the context by an exception writes no footer, so the file shows that it is incomplete."""

    def __init__(self, path: Path, header: Header) -> None:
        self.path = Path(path)
        self.filtered = 0  # for the footer: how many requests a recorder's filter left out
        self._events = 0
        self._has_cut_secret = False
        self._encoder = EventEncoder()
        refuse_if_in_use(self.path)
        try:
            self._file = open(path, "wb", buffering=1 << 16, opener=private)  # noqa: SIM115 - `close` closes it
        except OSError as error:
            raise cannot_write(self.path, error) from None
        self._put(lines.encode(header))

    def write(self, event: Redacted) -> None:
        if event.kind == "message" and CUT_TAG.search(event.body):
            self._has_cut_secret = True
        line = self._encoder.encode(event)
        if len(line) > lines.MAX_LINE:
            self._encoder.forget_bodies()
            self.note_gap(TOO_LONG)
        else:
            self._put(line)
            self._events += 1

    def note_gap(self, reason: str) -> None:
        """Notes that the file lacks something."""
        self._put(lines.encode(Gap(reason)))

    def close(self) -> None:
        """Writes the footer."""
        if not self._file.closed:
            try:
                with self._file:
                    self._file.write(lines.encode(Footer(self._events, self.filtered)))
            except OSError as error:
                raise cannot_write(self.path, error) from None
            if self._has_cut_secret and self.path.is_file():
                hide_cut_secrets(self.path)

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
