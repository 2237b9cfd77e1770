"""Collects the exchanges of a foreign file as plain events, and what could not be taken from it.

An exchange is added whole or not at all. What the file never held is marked in `lacks`, so that it is not compared.
A request that reached the daemon and cannot be sent again is a gap.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeGuard, cast
from urllib.parse import urlsplit

from samewire.bodies.compression import Undecodable
from samewire.capture.records import MAX_TIME
from samewire.events import End, Event, Headers, Message, Request, Response, Sender
from samewire.events.contents import Content
from samewire.events.framing import Head, read_body, stream_of
from samewire.model.errors import Unverified
from samewire.model.text import to_bytes
from samewire.protocols.codecs import NO_SCHEMAS, is_binary

MAX_FILE = 512 << 20
# What reading a field raises if it is missing or of the wrong type. The message could quote a secret.
ODD_FIELD = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)

_SCHEMES = {"http": "http", "https": "https", "ws": "http", "wss": "https"}
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class Lost(Exception):
    """An exchange that took place cannot be replayed."""


class Traffic:
    """What a format's `read` function fills."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.exchanges: list[list[Event]] = []
        self.notes: Counter[str] = Counter()
        self.remarks: list[str] = []  # notes that have no count
        self.gaps: list[str] = []
        self.placeholders: dict[str, str] = {}  # by name: what stands for a secret that the file had already lost
        self.clock_error = 0.0  # seconds within which the file's clock does not tell which event came first

    @contextmanager
    def reading(self, where: str, kind: str) -> Iterator[None]:
        """Guards the reading of one entry. A lost one becomes a gap, and an odd one refuses the file."""
        try:
            yield
        except (Lost, Undecodable) as error:
            self.gaps.append(f"{error} ({where})")
        except ODD_FIELD:
            raise Unverified(f"{where}: this is not a valid {kind}") from None

    def add(self, exchange: list[Event]) -> None:
        """Takes the events of one exchange, the request first."""
        for event in exchange:
            check_types(event)
        if any(map(_has_binary_body, exchange)):
            exchange = [each for event in exchange for each in _as_text(cast(Request, exchange[0]), event)]
            self.notes["Not redacted by name: protobuf messages, whose fields a foreign file gives only by number"] += 1
        self.exchanges.append(exchange)

    def events(self) -> list[Event]:
        """Returns all events in the order in which they happened, with their exchanges numbered.

        An answer that came within `clock_error` follows its request directly.
        """
        timeline = []
        for number, exchange in enumerate(sorted(self.exchanges, key=lambda events: events[0].time), 1):
            start = latest = exchange[0].time
            for event in exchange:
                latest = max(latest, event.time)
                at_once = isinstance(event, Response) and latest - start < self.clock_error
                timeline.append((start if at_once else latest, event.replace(exchange=number, time=latest)))
        return [event for _, event in sorted(timeline, key=lambda pair: pair[0])]


def check_types(event: Event) -> None:
    """Raises TypeError if a value from the file is of a type that a capture cannot hold."""
    texts = [event.body, *[text for pair in event.headers for text in pair]]
    if isinstance(event, Request):
        texts += [event.method, event.client, event.protocol]
    if not all(isinstance(text, str) for text in texts) or not math.fabs(event.time) < MAX_TIME:
        raise TypeError


def is_http(url: str) -> bool:
    return url.partition(":")[0].lower() in _SCHEMES


def request(
    time: float, method: str, url: str, headers: Iterable[tuple[str, str]], protocol: str, client: str = ""
) -> Request:
    """Makes a step's request, with a Host header and without a body."""
    parts = urlsplit(url)
    scheme = _SCHEMES[parts.scheme]
    event = Request(0, time, "peer", method=method, protocol=protocol, client=client, headers=_real_headers(headers))
    if not event.header("host"):
        host = parts.netloc.rpartition("@")[2].removesuffix(_DEFAULT_PORTS[scheme])
        event = event.replace(headers=(("Host", host), *event.headers))
    origin = f"{scheme}://{event.header('host').lower().removesuffix(_DEFAULT_PORTS[scheme])}"
    target = parts.path or "/"
    if "?" in url.partition("#")[0]:  # even an empty query was sent
        target += f"?{parts.query}"
    return event.replace(origin=origin, target=target)


def response(time: float, status: int, headers: Iterable[tuple[str, str]]) -> Response:
    """Makes the daemon's answer, without a body."""
    event = Response(0, time, "daemon", status=int(status), headers=_real_headers(headers))
    return event.replace(stream="websocket" if event.status == 101 else stream_of(event))


def _real_headers(headers: Iterable[tuple[str, str]]) -> Headers:
    """Leaves out HTTP/2's pseudo-headers."""
    return tuple((name, value) for name, value in headers if not name.startswith(":"))


def request_with_body(head: Request, data: bytes, *, compressed: bool) -> Request:
    [content] = _contents(head, data, compressed)
    if content.digest:
        raise Lost("a request's body is over the limit")
    return content.into(head)


def answer_with_body(
    head: Response, data: bytes, *, compressed: bool, until: float, closer: Sender = "daemon"
) -> list[Event]:
    """Returns the answer with its body, or followed by the messages of its stream, which `closer` ends at `until`."""
    contents = _contents(head, data, compressed)
    if not head.stream:
        return [contents[0].into(head)]
    messages = [content.into(Message(0, until, "daemon")) for content in contents]
    return [head, *messages, End(0, until, closer)]


def answer_without_body(head: Response, traffic: Traffic, why: str = "that the file does not hold") -> list[Event]:
    """Returns an answer whose body is not to be compared. A stream is then one that its client left unread."""
    if head.stream:
        traffic.notes["Not compared: streams whose messages the file does not hold"] += 1
        return [End(0, head.time, "peer")]
    traffic.notes[f"Not compared: bodies {why}"] += 1
    return [head.replace(lacks=(*head.lacks, "body"))]


def _contents(head: Event, data: bytes, compressed: bool) -> list[Content]:
    """Reads a body. If it is not `compressed`, the file holds it with the codings that its headers name undone."""
    return read_body(head if compressed else head.without_headers("content-encoding", "transfer-encoding"), data)


def _has_binary_body(event: Event) -> TypeGuard[Head]:
    return isinstance(event, Request | Response) and is_binary(event)


def _as_text(request: Request, whole: Event) -> list[Event]:
    """Turns the protobuf messages in a request or an answer into JSON, as the recorder would have. Raises Undecodable.

    The body has been decompressed already. A stream that the file does not hold is one that its client left.
    """
    if not _has_binary_body(whole) or whole.digest:
        return [whole]
    coding = tuple(pair for pair in whole.headers if pair[0].lower() == "content-encoding")
    plain = whole.without_headers("content-encoding").replace(body="", trailers=())
    reader = NO_SCHEMAS.reader(request, plain, has_body=bool(whole.body) or isinstance(whole, Request))
    events = [*reader.begin(), *reader.feed(to_bytes(whole.body, whole.charset)), *reader.finish(whole.trailers)]
    if "body" in whole.lacks and reader.head.stream:
        events = [End(0, whole.time, "peer")]
    elif coding:
        events[0] = events[0].replace(headers=events[0].headers + coding)
    return [event.replace(time=whole.time) for event in events]
