"""Sorts the lines that a process writes into the exchanges that they belong to.

The recorder and replay both use this, so the same output gives the same events. A line goes to a request only if it
names that request. When it came says nothing, because that differs from run to run.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from samewire.bodies.values import Tree, literal
from samewire.events import End, Event, Message, Request, Response
from samewire.events.contents import Collector, Content
from samewire.protocols.jsonrpc import JsonRpc

LINE_LIMIT = 16 << 20  # a longer line is not read, and only its length and digest are kept
NO_ANSWER = "the process ended without an answer"
CUT = ("cut", "in mid-line")

# The statuses that the same messages get over HTTP, so that headings with a status work for both.
_ANSWERED, _ACCEPTED = 200, 202
_SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
_RPC = JsonRpc()


class LineReader:
    """Turns bytes that come in pieces of any size into lines. A blank line counts, since clients stumble over it."""

    def __init__(self, limit: int = LINE_LIMIT) -> None:
        self._limit = limit
        self._line = Collector(limit)

    def feed(self, data: bytes) -> Iterator[Content]:
        """Yields the lines that `data` completes."""
        *line_ends, rest = data.split(b"\n")
        for piece in line_ends:
            self._line.add(piece)
            yield self._take()
        self._line.add(rest)

    def finish(self) -> Iterator[Content]:
        """Yields a last line that has no line end, marked as cut."""
        line = self._take()
        if line.body or line.digest:
            yield line._replace(fields=(CUT,))

    def _take(self) -> Content:
        line, self._line = self._line.content(), Collector(self._limit)
        return line._replace(body=line.body.removesuffix("\r"))


@dataclass(eq=False)
class _OpenRequest:
    exchange: int
    unanswered: set[str]  # its id, or those of a batch
    progress_tokens: set[str]
    streams: bool = False  # a line has come before its answer, so the answer is a stream of messages


class Router:
    """Follows one process. Every method returns the events that the process has thereby caused."""

    def __init__(self, process_exchange: int) -> None:
        self._process_exchange = process_exchange
        self._open: list[_OpenRequest] = []  # the oldest first
        self._has_exited = False

    def started(self, now: float) -> list[Event]:
        return [Response(self._process_exchange, now, "daemon", status=_ANSWERED, stream="lines")]

    def sent(self, request: Request, now: float) -> list[Event]:
        """Takes a request of the client. A notification has no answer, so its exchange ends at once."""
        if self._has_exited:
            return [End(request.exchange, now, "daemon", error=NO_ANSWER)]
        ids = {ask.id for ask in _RPC.asks(request)}
        if not ids:
            return [Response(request.exchange, now, "daemon", status=_ACCEPTED)]
        tokens = {_at(message, "params", "_meta", "progressToken") for message in _RPC.messages(request)}
        self._open.append(_OpenRequest(request.exchange, ids, tokens - {""}))
        return []

    def received(self, line: Content, now: float) -> list[Event]:
        """Takes a line of the process."""
        as_answer = line.into(Response(0, now, "daemon", status=_ANSWERED))
        owner, answered = self._owner(as_answer)
        if owner is None:
            return [line.into(Message(self._process_exchange, now, "daemon"))]
        owner.unanswered -= answered
        if not owner.unanswered:
            self._open.remove(owner)
        if not owner.unanswered and not owner.streams:
            return [as_answer.replace(exchange=owner.exchange)]
        events: list[Event] = []
        if not owner.streams:
            owner.streams = True
            events.append(Response(owner.exchange, now, "daemon", status=_ANSWERED, stream="lines"))
        events.append(line.into(Message(owner.exchange, now, "daemon")))
        if not owner.unanswered:
            events.append(End(owner.exchange, now, "daemon"))
        return events

    def exited(self, code: int, now: float) -> list[Event]:
        """Takes the exit code as `subprocess` gives it. A signal is stored as in a shell: 128 plus its number."""
        status = code if code >= 0 else 128 - code
        error = f"the process exited with code {status}" if status else ""
        unanswered = [End(request.exchange, now, "daemon", error=NO_ANSWER) for request in self._open]
        self._open, self._has_exited = [], True
        return [*unanswered, End(self._process_exchange, now, "daemon", status=status, error=error)]

    def cancelled_by(self, notification: Request) -> list[int]:
        """Returns the exchanges whose answers the client says that it no longer waits for."""
        ids = {
            _at(message, "params", "requestId")
            for message in _RPC.messages(notification)
            if message.get("method") == "notifications/cancelled"
        }
        return [request.exchange for request in self._open if request.unanswered <= ids]

    def _owner(self, line: Event) -> tuple[_OpenRequest | None, set[str]]:
        """Returns the request that a line belongs to, if any, and the ids that the line answers."""
        if not self._open or CUT in line.headers:
            return None, set()
        if line.digest:  # its id cannot be read, and only answers are ever this long
            return self._open[-1], set(self._open[-1].unanswered)
        messages = _RPC.messages(line)
        answered = {_RPC.answer_id(message) for message in messages}
        notifications = [message for message in messages if "method" in message]
        tokens = {_at(message, "params", "progressToken") for message in notifications}
        named = answered | {_at(message, "params", "_meta", _SUBSCRIPTION) for message in notifications}
        for request in self._open:
            if request.unanswered & named or request.progress_tokens & tokens:
                return request, answered
        return None, set()


def is_step(line: Event) -> bool:
    """Whether a line of the client is a request or a notification. Any other, such as a reply, is a message."""
    return any("method" in message for message in _RPC.messages(line))


def _at(value: Tree, *keys: str) -> str:
    """Returns the JSON text of the value under these keys, or an empty text if there is none."""
    for key in keys:
        if not isinstance(value, dict) or key not in value:
            return ""
        value = value[key]
    return literal(value)
