"""The four kinds of event in traffic. The modules here turn bytes into events and back, and edit the values in them.

An exchange is a `Request`, its `Response`, and for a stream any number of `Message`s and an `End`. An `End` also stands
in for a response that never came. A peer's request is a step, and the daemon's request is a call.

Events are frozen. To change one, make another with `replace`.
"""

from functools import cached_property
from typing import Any, ClassVar, Literal, Self, TypeVar

import msgspec

from samewire.bodies.document import Document

Kind = Literal["request", "response", "message", "end", "table", "row"]
Sender = Literal["peer", "daemon"]
Stream = Literal["", "events", "lines", "parts", "frames", "websocket"]
Headers = tuple[tuple[str, str], ...]

# Why an `End` came in place of an answer, where the judge has to know.
UNREACHED = "could not connect"
TIMED_OUT = "no complete answer within --timeout"


class Event(msgspec.Struct, frozen=True, dict=True):
    """What all kinds have. Pass the first three fields by position, and the others by name."""

    kind: ClassVar[Kind]

    exchange: int
    time: float
    sender: Sender
    headers: Headers = ()  # on a message, these are the fields of a server-sent event
    body: str = ""
    charset: str = ""  # of the body on the wire, if that was not UTF-8; also `msgpack` or `cbor`, whose text is JSON
    packed: bool = False  # the body may be MessagePack or CBOR, but is kept as bytes, as an earlier release kept it
    digest: str = ""  # length and SHA-256, in place of a body over the limit
    trailers: Headers = ()  # on the last event of a request or an answer
    claims: dict[str, str] = {}  # by the id of a tag: the redacted contents of a JWT, or of a document in base64
    computed: dict[str, str] = {}  # how to compute again what the client computed: see `samewire.computed`
    lacks: tuple[str, ...] = ()  # what an imported file did not hold: status, headers, cookies, body
    statements: int = 0  # under `--state`: how many the database got since the daemon's event before this one
    walked: int = 0  # in a trace: how many events of the capture the judge had been shown
    supplied: tuple[str, ...] = ()  # in a trace: the tags in it whose values replay found itself, as from a script
    line: int = 0  # where it was read

    @cached_property
    def document(self) -> Document:
        """The body, which is parsed when it is first needed and then shared by all who read this event."""
        return Document(self.body, self.header("content-type").lower())

    @property
    def is_last(self) -> bool:
        """Whether it completes its exchange."""
        return False

    def header(self, name: str) -> str:
        """Returns the first value under a lower-case name, or an empty text."""
        by_name: dict[str, str] | None = self.__dict__.get("headers_by_name")
        if by_name is None:  # an event is asked for some ten headers, so this pays
            by_name = self.__dict__["headers_by_name"] = {key.lower(): value for key, value in reversed(self.headers)}
        return by_name.get(name, "")

    def header_values(self, *names: str) -> list[str]:
        """Returns every value under these lower-case names."""
        return [value for name, value in self.headers if name.lower() in names]

    def with_header(self, name: str, value: str) -> Self:
        """Returns a copy with another value under a lower-case name. A header that it lacks is not added."""
        return self.replace(headers=tuple([(key, value if key.lower() == name else old) for key, old in self.headers]))

    def without_headers(self, *names: str) -> Self:
        return self.replace(headers=tuple([pair for pair in self.headers if pair[0].lower() not in names]))

    def text(self) -> str:
        """Joins everything in the event that can hold a value, for a quick search."""
        return f"{self.head_text()}\n{self.body}"

    def head_text(self) -> str:
        """Joins the target, headers and trailers. Unlike `text`, it does not copy a large body."""
        return "\n".join([value for _, value in self.headers + self.trailers])

    def replace(self, **changes: Any) -> Self:
        """Returns a copy with other values in some fields. An unchanged body is not parsed again."""
        changed = msgspec.structs.replace(self, **changes)
        if self.__dict__ and changed.headers == self.headers:
            changed.__dict__.update(self.__dict__)
            if changed.body is not self.body:
                changed.__dict__.pop("document", None)
        return changed


E = TypeVar("E", bound=Event)


class Request(Event, frozen=True):
    kind = "request"

    method: str = ""
    target: str = ""  # as it was sent: not decoded
    protocol: str = ""
    origin: str = ""  # scheme://host[:port], as the server got it
    label: str = ""  # the endpoint, tool or operation
    id: str = ""  # of a step in a baseline, whose evidence names it so
    probe: str = ""  # if `--probe` made this request: what it changed, in words
    probe_kind: str = ""
    client: str = ""  # the client's address
    connection: str = ""  # tells apart connections that have a state of their own, such as a process on stdio
    stream: Stream = ""  # if set, the sender's messages follow in place of a body
    schema: str = ""  # what a protocol needs to turn the exchange's text into binary messages, and back
    raw: bool = False  # the exchange's binary messages are not turned into text, but are kept as bytes
    awaits: tuple[str, ...] = ()  # in a trace or a baseline, on a poll: the facts that end its wait
    stages: tuple[str, ...] = ()  # and the statuses and facts that an answer may have until then
    pairs: int = 0  # in a trace, on a call: the recorded exchange that answered it
    extra: bool = False  # in a trace, on a call: that exchange was used, given up or not due

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> str:
        return self.target.partition("?")[2]

    def head_text(self) -> str:
        return "\n".join([self.target, *[value for _, value in self.headers + self.trailers]])


class Response(Event, frozen=True):
    kind = "response"

    status: int = 0
    stream: Stream = ""  # if set, messages and an `End` follow in place of a body
    retries: int = 0  # in a trace: how many answers with status 429 were waited out before this one

    @property
    def is_last(self) -> bool:
        return not self.stream


class Message(Event, frozen=True):
    kind = "message"

    binary: bool = False  # a binary WebSocket message


class End(Event, frozen=True):
    """The end of a stream, or of an exchange that had no complete answer. A WebSocket's close reason is the body."""

    kind = "end"

    status: int = 0  # a WebSocket's close code
    error: str = ""  # why it is not a clean end
    unsent: Literal["", "skipped", "blocked"] = ""  # in a trace: it stands in for a peer's event that was not sent

    @property
    def is_last(self) -> bool:
        return True


class Redacted(Event, frozen=True):
    """The type of an event, of any kind, that holds no secret. It has no instances of its own.

    Only the vault gives an event this type, and the writers and the judge take no other, so mypy catches a leak.
    """
