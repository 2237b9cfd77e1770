"""The exchanges of a foreign file as plain events, and what could not be taken from it.

An exchange is added whole or not at all. What the file never held is marked in `lacks`, so that it is not compared;
a request that reached the daemon and cannot be sent again is an escape.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from samewire.bodies.compression import Undecodable
from samewire.bodies.framing import read_body, stream_of
from samewire.model.errors import Unverified
from samewire.model.events import Event, Headers, Sender

_SCHEMES = {"http": "http", "https": "https", "ws": "http", "wss": "https"}
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class Lost(Exception):
    """An exchange that took place cannot be replayed."""


class Traffic:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.exchanges: list[list[Event]] = []
        self.notes: Counter[str] = Counter()
        self.escapes: list[str] = []
        self.placeholders: dict[str, str] = {}  # by name: what stands for a secret that the file had already lost
        self.slack = 0.0  # seconds within which the file's clock does not tell which event came first

    @contextmanager
    def reading(self, where: str, kind: str) -> Iterator[None]:
        """Around one entry, whose fields may be missing or of any type."""
        try:
            yield
        except (Lost, Undecodable) as error:
            self.escapes.append(f"{error} ({where})")
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError):
            # The exception's own message could quote a secret.
            raise Unverified(f"{where}: this is not a valid {kind}") from None

    def add(self, exchange: list[Event]) -> None:
        for event in exchange:
            texts = [event.method, event.client, event.protocol, *[text for pair in event.headers for text in pair]]
            if not all(isinstance(text, str) for text in texts) or not math.fabs(event.time) < 1e11:
                raise TypeError
        self.exchanges.append(exchange)

    def events(self) -> list[Event]:
        """All events in the order in which they happened. One within `slack` of its request follows it directly."""
        timeline = []
        for number, exchange in enumerate(sorted(self.exchanges, key=lambda events: events[0].time), 1):
            start = latest = exchange[0].time
            for event in exchange:
                latest = max(latest, event.time)
                event.exchange, event.time = number, latest
                timeline.append((start if event.kind == "response" and latest - start < self.slack else latest, event))
        return [event for _, event in sorted(timeline, key=lambda pair: pair[0])]

    def told(self) -> list[str]:
        return [f"{note} ({count:,})" for note, count in self.notes.items()]


def is_http(url: str) -> bool:
    return url.partition(":")[0].lower() in _SCHEMES


def request(time: float, method: str, url: str, headers: Headers, protocol: str, client: str = "") -> Event:
    """With one `Host`, and without HTTP/2's pseudo-headers."""
    parts = urlsplit(url)
    scheme = _SCHEMES[parts.scheme]
    host = parts.netloc.rpartition("@")[2].removesuffix(_DEFAULT_PORTS[scheme])
    event = Event("request", 0, time, "peer", client=client, protocol=protocol, method=method)
    event.headers = [(name, value) for name, value in headers if not name.startswith(":")]
    if not event.header("host"):
        event.headers.insert(0, ("Host", host))
    event.origin = f"{scheme}://{event.header('host').lower().removesuffix(_DEFAULT_PORTS[scheme])}"
    event.target = (parts.path or "/") + "?" * ("?" in url.partition("#")[0]) + parts.query
    return event


def response(time: float, status: int, headers: Headers) -> Event:
    event = Event("response", 0, time, "daemon", status=int(status))
    event.headers = [(name, value) for name, value in headers if not name.startswith(":")]
    event.stream = "websocket" if event.status == 101 else stream_of(event)
    return event


def with_body(
    head: Event, data: bytes, *, compressed: bool, until: float = 0, closer: Sender = "daemon"
) -> list[Event]:
    """`head` with its body, or followed by the messages of its stream, which ends at `until`."""
    reading = head.copy()
    if not compressed:
        reading.headers = [pair for pair in head.headers if pair[0].lower() != "content-encoding"]
    contents = read_body(reading, data)
    if head.stream:
        messages = [content.into(Event("message", 0, until, "daemon")) for content in contents]
        return [head, *messages, Event("end", 0, until, closer)]
    if contents[0].digest and head.kind == "request":
        raise Lost("a request's body is over the limit")
    return [contents[0].into(head)]


def without_body(head: Event, traffic: Traffic) -> list[Event]:
    """An answer whose body the file does not hold. A stream is then one that its client left unread."""
    if head.stream:
        traffic.notes["Not compared: streams whose messages the file does not hold"] += 1
        return [Event("end", 0, head.time, "peer")]
    traffic.notes["Not compared: bodies that the file does not hold"] += 1
    head.lacks.append("body")
    return [head]
