"""How the traffic of a process that speaks MCP on its standard input and output is stored as events.

Each request or notification of the client is a step, as it is over HTTP. The process itself is one more step, which
stays open like a WebSocket. Its messages are the lines that belong to no request, and its `End` has the exit code.
"""

from samewire.events import Event, Message, Request
from samewire.protocols.base import Protocol

STDIO = "stdio"  # the `protocol` of every request
ORIGIN = "stdio:"
PROCESS_LABEL = "stdio process"

_START = "START"
_END_OF_INPUT = ("end", "of input")


class Stdio(Protocol):
    headings = (PROCESS_LABEL,)

    def labels(self, request: Request) -> list[str]:
        return [PROCESS_LABEL] if starts_process(request) else []

    def only_reads(self, request: Request) -> bool:
        """A process overlaps every step while it runs, and must not count as a write that they raced."""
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
