"""How the traffic of a process that speaks MCP on its standard input and output is stored as events.

Each request or notification of the client is a step, as it is over HTTP. The process itself is one more step, which
stays open like a WebSocket. Its messages are the lines that belong to no request, and its `End` has the exit code.

The recorder and replay both use the `Router`, so the same output gives the same events. A line goes to a request only
if it names that request. When it came says nothing, because that differs from run to run.
"""

from dataclasses import dataclass

from samewire.bodies.values import Tree, literal
from samewire.events import End, Event, Message, Request, Response
from samewire.events.contents import Content
from samewire.events.splitting import Splitter
from samewire.protocols.base import Protocol
from samewire.protocols.jsonrpc import answer_id, asks_in, messages_in

STDIO = "stdio"  # the `protocol` of every request
ORIGIN = "stdio:"
PROCESS_LABEL = "stdio process"

_START = "START"
_END_OF_INPUT = ("end", "of input")

LINE_LIMIT = 16 << 20  # a longer line is not read, and only its length and digest are kept
NO_ANSWER = "the process ended without an answer"
CUT = ("cut", "in mid-line")

# The statuses that the same messages get over HTTP, so that headings with a status work for both.
_ANSWERED, _ACCEPTED = 200, 202
_SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"


class Stdio(Protocol):
    headings = (PROCESS_LABEL,)

    def labels(self, request: Request) -> list[str]:
        return [PROCESS_LABEL] if starts_process(request) else []

    def only_reads(self, request: Request) -> bool:
        """Counts a process as a read. It overlaps every step while it runs, and as a write it would race them all."""
        return starts_process(request)


def process_request(exchange: int, time: float, connection: str) -> Request:
    """Returns the step that stands for a process. It holds no command line, since that may have a secret in it."""
    return line_request(exchange, time, connection).replace(method=_START, stream="lines")


def line_request(exchange: int, time: float, connection: str) -> Request:
    """Returns the step for a line of the client, still without its body."""
    return Request(
        exchange, time, "peer", method="SEND", target="/", protocol=STDIO, origin=ORIGIN, connection=connection
    )


def starts_process(request: Request) -> bool:
    return request.protocol == STDIO and request.method == _START


def end_of_input(exchange: int, time: float) -> Message:
    """Returns the message that stands for the client closing the input of the process."""
    return Message(exchange, time, "peer", headers=(_END_OF_INPUT,))


def is_end_of_input(event: Event) -> bool:
    return _END_OF_INPUT in event.headers


class LineReader(Splitter):
    """Splits what a process reads or writes into lines. A blank line counts, since clients stumble over it."""

    def __init__(self, limit: int = LINE_LIMIT) -> None:
        super().__init__(limit, rb"\n", longest_separator=1)

    def _message(self, block: Content) -> Content:
        return block._replace(body=block.body.removesuffix("\r"))

    def finish(self) -> list[Content]:
        """Returns a last line that has no line end, marked as cut."""
        return [line._replace(fields=(CUT,)) for line in super().finish() if line.body or line.digest]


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
        ids = {ask.id for ask in asks_in(request)}
        if not ids:
            return [Response(request.exchange, now, "daemon", status=_ACCEPTED)]
        tokens = {_at(message, "params", "_meta", "progressToken") for message in messages_in(request)}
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
            for message in messages_in(notification)
            if message.get("method") == "notifications/cancelled"
        }
        return [request.exchange for request in self._open if request.unanswered <= ids]

    def _owner(self, line: Event) -> tuple[_OpenRequest | None, set[str]]:
        """Returns the request that a line belongs to, if any, and the ids that the line answers."""
        if not self._open or CUT in line.headers:
            return None, set()
        if line.digest:  # its id cannot be read, and only answers are ever this long
            return self._open[-1], set(self._open[-1].unanswered)
        messages = messages_in(line)
        answered = {answer_id(message) for message in messages}
        notifications = [message for message in messages if "method" in message]
        tokens = {_at(message, "params", "progressToken") for message in notifications}
        named = answered | {_at(message, "params", "_meta", _SUBSCRIPTION) for message in notifications}
        for request in self._open:
            if request.unanswered & named or request.progress_tokens & tokens:
                return request, answered
        return None, set()


def is_step(line: Event) -> bool:
    """Whether a line of the client is a request or a notification. Any other, such as a reply, is a message."""
    return any("method" in message for message in messages_in(line))


def _at(value: Tree, *keys: str) -> str:
    """Returns the JSON text of the value under these keys, or an empty text if there is none."""
    for key in keys:
        if not isinstance(value, dict) or key not in value:
            return ""
        value = value[key]
    return literal(value)
