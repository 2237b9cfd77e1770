"""What passes over the wire, as events.

An exchange is a `request`, its `response`, and for a stream any `message`s and an `end`. An `end` also stands in for a
response that never came. A peer's request is a step; the daemon's request is a call.

All text is `str`. Bytes that are not valid in their charset are kept as lone surrogates, so none is lost.
"""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal, NewType, Self

Kind = Literal["request", "response", "message", "end"]
Sender = Literal["peer", "daemon"]
Stream = Literal["", "events", "lines", "websocket"]
Headers = list[tuple[str, str]]


@dataclass(slots=True)
class Event:
    kind: Kind
    exchange: int
    time: float
    sender: Sender
    # A request:
    label: str = ""
    client: str = ""
    origin: str = ""
    protocol: str = ""
    method: str = ""
    target: str = ""
    # A response. For the `end` of a WebSocket, `status` is the close code and `body` the reason.
    status: int = 0
    stream: Stream = ""
    lacks: list[str] = field(default_factory=list)  # what an imported file did not hold: headers, cookies, body
    # Any event. The headers of a message are the fields of a server-sent event.
    headers: Headers = field(default_factory=list)
    body: str = ""
    charset: str = ""  # of the body on the wire, if not UTF-8
    binary: bool = False  # a binary WebSocket message
    digest: str = ""  # length and SHA-256, in place of a body over the limit
    error: str = ""  # why an `end` is not a clean one
    # Only in a trace:
    walked: int = 0  # how many events of the capture the judge had been shown
    unsent: Literal["", "skipped", "blocked"] = ""  # on an `end` that stands in for a peer's event
    retries: int = 0  # how many 429s were waited out
    pairs: int = 0  # of a call: the recorded exchange that answered it
    extra: bool = False  # of a call: that exchange was used, given up or not due
    # Where it was read:
    line: int = 0

    def header(self, name: str) -> str:
        """The first value under a lower-case name."""
        for key, value in self.headers:
            if key.lower() == name:
                return value
        return ""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    def text(self) -> str:
        """Everything in it that can hold a value, for a quick search."""
        return "\n".join([self.target, *[value for _, value in self.headers], self.body])

    def copy(self) -> Self:
        return type(self)(*_values(self))


_values = attrgetter(*Event.__dataclass_fields__)

# An event that went through the vault. The writer and the judge take nothing else, so mypy catches a leak.
Redacted = NewType("Redacted", Event)

# Why an `end` came in place of an answer, where the judge has to know.
UNREACHED = "could not connect"
TIMED_OUT = "no complete answer within --timeout"


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str, charset: str = "") -> bytes:
    try:
        return text.encode(charset or "utf-8", "surrogateescape")
    except UnicodeEncodeError:  # half a surrogate pair from a JSON escape, or a value that the charset lacks
        return text.encode(charset or "utf-8", "backslashreplace")
