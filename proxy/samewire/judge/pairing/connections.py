"""Finds what a step that was not sent had caused on the stream that all steps of its connection share.

A process on stdio has such a stream. A log message or a question of the server's does not name the step that caused it.
"""

from collections.abc import Iterable

from samewire.events import Message, Request
from samewire.judge.operation import Operation
from samewire.judge.pairing.asks import answered_by
from samewire.protocols import asks_in


class UnsentCauses:
    def __init__(self) -> None:
        self._asks: dict[tuple[int, str], Operation] = {}  # the daemon's that replay does not await, by exchange and id

    def cause_of(
        self, event: Message, stream: Operation, unsent: Iterable[Operation], sent: Iterable[Operation]
    ) -> Operation | None:
        """Returns the unsent step that a recorded message of `stream` is due to. Replay neither awaits nor sends it.

        That is so for a daemon's message that came while only such steps awaited their answers, and for a reply to it.
        """
        connection = _connection(stream)
        if not connection:
            return None
        if event.sender == "peer":
            return self._asks.pop((event.exchange, answered_by(event)), None) if self._asks else None
        cause = next((step for step in unsent if _connection(step) == connection), None)
        if cause is None or any(_connection(step) == connection for step in sent if step is not stream):
            return None
        for ask in asks_in(event):
            self._asks[event.exchange, ask.id] = cause
        return cause


def _connection(step: Operation) -> str:
    return step.request.connection if isinstance(step.request, Request) else ""
