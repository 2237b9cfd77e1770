"""One exchange on its way into a journal. This is the only path there, and it leads through the vault.

An exchange whose request was stored always gets a last event. After an event is lost, nothing more of it is stored.
"""

import time
from functools import partial

from samewire.capture.lines import event_line
from samewire.model.events import Event, Redacted, Sender
from samewire.protocols import label_of
from samewire.recorder.recording import Recording
from samewire.recorder.turns import Outcome


class Entry:
    def __init__(self, recording: Recording, client: Sender, scheme: str) -> None:
        self.lost = False
        self.journal = recording.journal
        self.journal.exchanges += 1
        self.journal.unfinished += 1
        self._number = self.journal.exchanges
        self._recording, self._client, self._scheme = recording, client, scheme
        self._begun = False

    def add(self, plain: Event) -> None:
        plain.exchange = self._number
        self._recording.turns.take(len(plain.body), partial(self._line, plain), partial(self._store, is_last(plain)))

    def cut_short(self) -> None:
        """After the events that still wait for their turn."""
        self._recording.turns.take(0, bytes, lambda _: self._lose())

    def _line(self, plain: Event) -> Outcome:
        try:
            event = self._recording.vault.redact(plain)
            if event.kind == "request":  # both quote the request, so they are made from what is left of it
                event.label, event.origin = label_of(event), origin_of(self._scheme, event.header("host"))
            return event_line(event)
        except Exception as error:
            return error

    def _store(self, last: bool, line: Outcome) -> None:
        if self.lost:
            return
        if isinstance(line, Exception):
            self.journal.escape(our_fault(line))
            self._lose()
        elif not self.journal.append(line):
            self._lose()
        elif self._begun:
            self.journal.unfinished -= last
            self.journal.commit()
        else:  # a request goes to the disk with its answer, or with the next tick
            self._begun = True
            self._recording.requests[self._client] += 1

    def _lose(self) -> None:
        if self.lost:
            return
        self.lost = True
        self.journal.unfinished -= 1
        if self._begun:  # as if the client had left: replay sends the request, and compares no further
            end = Redacted(Event("end", self._number, time.time(), self._client))  # it holds nothing from the wire
            self.journal.append(event_line(end), closing=True)
            self.journal.commit()


def is_last(event: Event) -> bool:
    return event.kind == "end" or (event.kind == "response" and not event.stream)


def our_fault(error: Exception) -> str:
    """Its message can quote the traffic."""
    return f"samewire failed on an exchange ({type(error).__name__})"


def origin_of(scheme: str, host: str) -> str:
    return f"{scheme}://{host.rpartition('@')[2].lower().removesuffix(':443' if scheme == 'https' else ':80')}"
