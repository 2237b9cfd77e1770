"""Writes one exchange to the journal. This is the only way there, and it leads through the vault.

An exchange whose request was stored always gets a last event. After an event is lost, nothing more of it is stored.
"""

import asyncio
import time
from contextlib import suppress
from functools import partial

from samewire.events import Event, Message, Redacted, Request, Sender
from samewire.model.errors import Unverified
from samewire.protocols import label_of
from samewire.recorder.journal import CAPPED, PATIENCE, Journal
from samewire.recorder.queue import LARGE, Job
from samewire.recorder.recording import Recording
from samewire.vault.trusted import bare_end


class ExchangeWriter:
    """Takes the plain events of one exchange, the request first. No method raises: a failure is a gap.

    `client` is the side that makes the request. With a `scheme`, the request's origin is made from its Host header.
    """

    def __init__(self, recording: Recording, client: Sender, scheme: str = "") -> None:
        self.closed = False  # it has taken its last event, or has lost one
        self._recording, self._client, self._scheme = recording, client, scheme
        self._journal: Journal | None = None  # the one that was current when the request came
        self._number = 0
        self._request_stored = False
        self._finished = False  # the journal gets no more of this exchange
        self._large_event_stored: asyncio.Event | None = None

    @property
    def started(self) -> bool:
        """Whether it has taken the request."""
        return self._journal is not None

    def write(self, plain: Event) -> None:
        """Gives an event the exchange's number, and queues it for redaction and the journal."""
        if self.closed:
            return
        if reason := self._refusal(plain):
            self.lose(reason)
            return
        if not self._journal:
            self._journal = self._recording.journal
            self._number = self._journal.start_exchange()
        self.closed = plain.is_last
        stored = None
        if len(plain.body) >= LARGE:
            stored = self._large_event_stored = asyncio.Event()
        work = partial(self._redacted_line, self._journal, plain.replace(exchange=self._number))
        self._recording.queue.add(
            Job(len(plain.body), work, partial(self._store, self._journal, plain.is_last, stored))
        )

    def learn_from(self, text: str, sender: Sender) -> None:
        """Shows the vault a text that is not stored, so that it knows the secrets in it."""
        event = Message(-1, time.time(), sender, body=text)

        def learn() -> bytes | Exception:
            try:
                self._recording.vault.redact(event)
            except Exception as error:
                return error
            return b""

        def check(result: bytes | Exception) -> None:
            if isinstance(result, Exception):
                self.note_gap(our_fault(result))

        self._recording.queue.add(Job(len(text), learn, check))

    def note_gap(self, reason: str) -> None:
        """Notes that the capture lacks a part of this exchange."""
        (self._journal or self._recording.journal).note_gap(reason)

    def lose(self, reason: str) -> None:
        """Notes a gap, and ends the exchange after the events that are still queued."""
        self.note_gap(reason)
        if (journal := self._journal) and not self.closed:
            self._recording.queue.add(Job(0, work=lambda: b"", then=lambda _: self._cut_short(journal)))
        self.closed = True

    async def synced(self) -> None:
        """Waits until the events so far are on the disk, but not for a slow disk or for another's large body."""
        if self._large_event_stored:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._large_event_stored.wait(), PATIENCE)
        if self._journal:
            await self._journal.synced()

    def _refusal(self, plain: Event) -> str:
        """Returns why an event cannot be taken, if there is a reason."""
        if not self._journal and self._recording.journal.capped:
            return CAPPED
        if plain.digest and plain.sender == "peer":  # replay would have to send it
            what = "request" if isinstance(plain, Request) else f"{plain.kind} to the daemon"
            return f"a {what} is over the body limit"
        if self._recording.queue.full:
            return "redaction fell too far behind the traffic"
        return ""

    def _redacted_line(self, journal: Journal, plain: Event) -> bytes | Exception:
        try:
            return journal.encoder.encode(self._described(self._recording.vault.redact(plain)))
        except Exception as error:
            return error

    def _described(self, event: Redacted) -> Redacted:
        """Gives a request its label and origin. Both quote the request, so they are made from what is left of it."""
        if not isinstance(event, Request):
            return event
        origin = origin_of(self._scheme, event.header("host")) if self._scheme else event.origin
        return event.replace(label=label_of(event), origin=origin)

    def _store(self, journal: Journal, is_last: bool, stored: asyncio.Event | None, line: bytes | Exception) -> None:
        """Appends a redacted line to the journal, or ends the exchange if the line failed or is refused."""
        if stored:
            stored.set()
        if self._finished:  # the line is dropped, so no later one may refer to its body
            journal.encoder.forget_bodies()
        elif isinstance(line, Exception):
            journal.note_gap(str(line) if isinstance(line, Unverified) else our_fault(line))
            self._cut_short(journal)
        elif not journal.append(line):
            self._cut_short(journal)
        elif not self._request_stored:  # a request goes to the disk with its answer, or with the next tick
            self._request_stored = True
            self._recording.requests[self._client] += 1
        else:
            if is_last:
                self._finish(journal)
            journal.commit()

    def _cut_short(self, journal: Journal) -> None:
        """Ends the exchange as if the client had left: replay sends the request, and compares no further."""
        if self._finished:
            return
        self._finish(journal)
        if self._request_stored:
            journal.append(journal.encoder.encode(bare_end(self._number, time.time(), self._client)), closing=True)
            journal.commit()

    def _finish(self, journal: Journal) -> None:
        self.closed = self._finished = True
        journal.finish_exchange()


def our_fault(error: BaseException) -> str:
    """Describes an unexpected exception. Its message is left out, since that can quote the traffic."""
    return f"samewire failed on an exchange ({type(error).__name__})"


def origin_of(scheme: str, host: str) -> str:
    """Returns scheme://host[:port] in lower case, without a user or a default port."""
    default_port = ":443" if scheme == "https" else ":80"
    return f"{scheme}://{host.rpartition('@')[2].lower().removesuffix(default_port)}"
