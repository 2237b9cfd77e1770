"""Turns the bytes that pass between a client and its server into exchanges."""

import secrets
import time
from collections.abc import Iterable
from itertools import count

from samewire.events import End, Event, Message, Sender
from samewire.events.contents import Content, digest_of
from samewire.model.text import to_bytes
from samewire.protocols.stdio import (
    LINE_LIMIT,
    LineReader,
    Router,
    end_of_input,
    is_step,
    line_request,
    process_request,
)
from samewire.recorder.exchange_writer import ExchangeWriter, our_fault
from samewire.recorder.recording import Recording

_PROCESS = 0  # the exchange of the process itself. These numbers are the tap's own; the journal gives others.


class Tap:
    """Records one process. Nothing that the traffic holds makes a method raise: a failure is an escape."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._connection = secrets.token_hex(6)  # unique among the recorders whose files may be merged
        self._limit = recording.settings.body_limit
        # A line over the body limit is still read for its id, if memory allows.
        self._readers = {sender: LineReader(max(self._limit, LINE_LIMIT)) for sender in ("peer", "daemon")}
        self._router = Router(_PROCESS)
        self._numbers = count(_PROCESS + 1)
        self._writers = {_PROCESS: ExchangeWriter(recording, "peer")}  # of the open exchanges
        self._answered: list[ExchangeWriter] = []
        now = time.time()
        self._write([process_request(_PROCESS, now, self._connection), *self._router.started(now)])

    async def passed(self, sender: Sender, data: bytes) -> None:
        """Takes the next bytes from one side, or none at their end. It returns when the answers in them are on disk."""
        if _PROCESS not in self._writers:  # the client may write on after the server's exit
            return
        reader = self._readers[sender]
        for line in reader.feed(data) if data else reader.finish():
            self._take(sender, line)
        if not data and sender == "peer":
            self._write([end_of_input(_PROCESS, time.time())])
        answered, self._answered = self._answered, []
        if sender == "daemon":
            for writer in answered:
                await writer.synced()

    def finish(self, code: int, signal_name: str) -> None:
        """Ends the open exchanges, once the process has exited. `signal_name` is what the client stopped it with."""
        now = time.time()
        if signal_name:
            requests = [End(number, now, "peer") for number in self._writers if number != _PROCESS]
            self._write([*requests, End(_PROCESS, now, "peer", body=signal_name)])
        else:
            self._write(self._router.exited(code, now))

    def _take(self, sender: Sender, line: Content) -> None:
        try:
            if sender == "peer":
                self._take_from_client(line, time.time())
            else:
                self._write(self._router.received(line, time.time()))
        except Exception as error:
            self._recording.journal.escape(our_fault(error))

    def _take_from_client(self, line: Content, now: float) -> None:
        request = line.into(line_request(next(self._numbers), now, self._connection))
        if not request.digest and not is_step(request):
            self._write([line.into(Message(_PROCESS, now, "peer"))])
            return
        self._writers[request.exchange] = ExchangeWriter(self._recording, "peer")
        self._write([request, *self._router.sent(request, now)])
        self._write([End(exchange, now, "peer") for exchange in self._router.cancelled_by(request)])

    def _write(self, events: Iterable[Event]) -> None:
        for event in events:
            writer = self._writers.get(event.exchange)
            if writer is None:  # an answer that crossed its cancellation, which the client ignores too
                continue
            if len(to_bytes(event.body, event.charset)) > self._limit:
                event = event.replace(body="", digest=digest_of(event))
            writer.write(event)
            if event.is_last:
                self._answered.append(self._writers.pop(event.exchange))
