"""A body as it arrives, in pieces of any size -> one text, or the messages of a stream. And back.

Memory is bounded by the limit: a longer body, or a longer message, is kept as its length and digest.
"""

import codecs
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from samewire.bodies.compression import Inflater, Undecodable, codings, compress
from samewire.model.events import Event, Headers, Stream, to_bytes, to_text

BODY_LIMIT = 16 << 20
MAX_INFLATED = 1 << 30  # past this, even a digest takes too long

_STREAMS: dict[str, Stream] = {
    "text/event-stream": "events",
    **dict.fromkeys(("application/x-ndjson", "application/ndjson", "application/jsonl"), "lines"),
    **dict.fromkeys(("application/stream+json", "application/json-seq"), "lines"),
}
_BREAK = {"events": re.compile(rb"(?>\r\n|\n|\r){2}"), "lines": re.compile(rb"\n")}
_CHARSET = re.compile(r"""(?i)charset\s*=\s*["']?([\w.:-]+)""")
_WIDE = re.compile(
    rb"(?P<utf_32_le>\xff\xfe\0\0)|(?P<utf_32_be>\0\0\xfe\xff)"
    rb"|(?P<utf_16_le>\xff\xfe|(?:[\s -~]\0){8})|(?P<utf_16_be>\xfe\xff|(?:\0[\s -~]){8})"
)


class Content(NamedTuple):
    body: str = ""
    charset: str = ""
    digest: str = ""
    fields: Headers | None = None  # of a server-sent event

    def into(self, event: Event) -> Event:
        event.body, event.charset, event.digest = self.body, self.charset, self.digest
        event.headers = event.headers if self.fields is None else self.fields
        return event


def stream_of(head: Event) -> Stream:
    return _STREAMS.get(head.header("content-type").partition(";")[0].strip().lower(), "")


class Collector:
    """Bytes up to a limit, and past it their digest."""

    def __init__(self, limit: int) -> None:
        self._limit, self._size = limit, 0
        self._data = bytearray()
        self._hash: hashlib._Hash | None = None

    def add(self, data: bytes) -> None:
        self._size += len(data)
        if self._size <= self._limit:
            self._data += data
            return
        self._hash = self._hash or hashlib.sha256(self._data)
        self._hash.update(data)
        self._data.clear()

    def content(self, media_type: str = "") -> Content:
        if self._hash:
            return Content(digest=f"{self._size} bytes, sha256 {self._hash.hexdigest()}")
        data = bytes(self._data)
        for charset in filter(None, (_wide(data), charset_named(media_type))):
            with suppress(ValueError):  # the label is wrong: keep the bytes
                if _may_be_in(data, charset) and to_bytes(text := data.decode(charset), charset) == data:
                    return Content(text, charset)
        return Content(to_text(data))


def charset_named(media_type: str) -> str:
    """Empty for UTF-8, and for a name that is no charset."""
    if named := _CHARSET.search(media_type):
        with suppress(LookupError, ValueError):
            charset = codecs.lookup(named[1]).name
            if charset not in ("utf-8", "punycode", "unicode-escape") and to_bytes("a", charset):
                return charset
    return ""


def _wide(data: bytes) -> str:
    """UTF-16 and UTF-32 show themselves, whatever the label. A byte order mark stays in the text."""
    opening = _WIDE.match(data)
    return ((opening and opening.lastgroup) or "").replace("_", "-")


def _may_be_in(data: bytes, charset: str) -> bool:
    """ASCII under the label of UTF-16 or EBCDIC would decode to nonsense, in which no secret can be seen."""
    return to_bytes("a", charset) == b"a" or b"\0" in data or "\ufffd" in data[:4096].decode("utf-8", "replace")[:-1]


class BodyReader:
    """Reads the body that follows `head`. Raises Undecodable."""

    def __init__(self, head: Event, limit: int = BODY_LIMIT) -> None:
        self._head = head
        self._inflaters = [Inflater(coding) for coding in reversed(codings(head.header("content-encoding")))]
        self._new = partial(Collector, limit)
        self._collector = self._new()
        self._held = b""  # line ends that may be the start of a break
        self._inflated = 0

    def feed(self, data: bytes) -> Iterator[Content]:
        """The messages that `data` completes."""
        for piece in self._inflate(data, 0):
            if not self._head.stream:
                self._collector.add(piece)
                continue
            text = self._held + piece  # the pattern is slow to pass over the middle of a huge message
            *whole, rest = _BREAK[self._head.stream].split(text) if b"\n" in text or b"\r" in text else [text]
            for block in whole:
                self._collector.add(block)
                yield from self._message()
            kept = len(rest.rstrip(b"\r\n"))
            self._collector.add(rest[:kept])
            self._held = rest[kept:][-4:]

    def finish(self) -> list[Content]:
        """The body, or what a stream left unfinished."""
        for inflater in self._inflaters:
            inflater.finish()
        if not self._head.stream:
            return [self._collector.content(self._head.header("content-type"))]
        cut = [("cut", "in mid-event")] if self._head.stream == "events" else []
        return [rest._replace(fields=[*(rest.fields or []), *cut]) for rest in self._message()]

    def _inflate(self, data: bytes, layer: int) -> Iterator[bytes]:
        if layer == len(self._inflaters):
            yield data
        elif data:
            for piece in self._inflaters[layer].feed(data):
                self._inflated += len(piece)
                if self._inflated > MAX_INFLATED:
                    raise Undecodable("a body opens to more than 1 GB")
                yield from self._inflate(piece, layer + 1)

    def _message(self) -> Iterator[Content]:
        content, self._collector = self._collector.content(), self._new()
        if content.digest:
            yield content
        elif self._head.stream == "lines":
            if line := content.body.strip("\r\x1e "):
                yield Content(line)
        else:
            yield from _server_sent(content.body)


def _server_sent(block: str) -> Iterator[Content]:
    """One event, unless it is a keep-alive: a comment, or empty data with no other field."""
    data, strays, fields = [], [], {}
    for line in re.split(r"\r\n|\n|\r", block.removeprefix("\ufeff")):
        name, _, value = line.partition(":")
        if name == "data":
            data.append(value.removeprefix(" "))
        elif name in ("event", "id", "retry"):
            fields["type" if name == "event" else name] = value.removeprefix(" ")
        elif name:
            strays.append(line)
    if strays:
        fields["line"] = "\n".join(strays)
    if fields.get("type") in ("message", ""):
        del fields["type"]
    if any(data) or fields:
        yield Content("\n".join(data), fields=list(fields.items()))


def read_body(head: Event, data: bytes, limit: int = BODY_LIMIT) -> list[Content]:
    """A whole body at once: its one content, or its messages."""
    reader = BodyReader(head, limit)
    return [*reader.feed(data), *reader.finish()]


def digest_of(event: Event) -> str:
    """What would stand for its body if that were over the limit."""
    collector = Collector(-1)
    collector.add(to_bytes(event.body, event.charset))
    return collector.content().digest


def wire_body(event: Event) -> bytes:
    data = to_bytes(event.body, event.charset)
    return data and compress(data, event.header("content-encoding"))


def wire_message(message: Event, stream: Stream) -> bytes:
    if stream != "events":
        return to_bytes(message.body + "\n")
    names = {"type": "event", "id": "id", "retry": "retry"}
    lines = [f"{names[name]}: {value}" for name, value in message.headers if name in names]
    return to_bytes("\n".join([*lines, *(f"data: {line}" for line in message.body.split("\n")), "", ""]))
