"""Splits a stream into its messages, as its bytes arrive in pieces of any size."""

import re
from collections.abc import Iterator

from samewire.events.contents import Collector, Content
from samewire.model.lazy import regex
from samewire.model.text import to_bytes

_LINE_END = regex(r"\r\n|\n|\r")
_EVENT_FIELDS = {"event": "type", "id": "id", "retry": "retry"}  # from the name on the wire to ours
_EMPTY_OBJECT_PART = regex(r"(?i)\s*+content-type: ?application/json[^\n]*+\n\r?\n\{\}\s*+")  # a keep-alive


class Splitter:
    """Cuts bytes into blocks at a separator. A subclass says which message a block holds."""

    def __init__(self, limit: int, separator: bytes, longest_separator: int) -> None:
        self._limit = limit
        self._separator = re.compile(separator)
        self._held_size = longest_separator - 1
        self._held = b""  # the last bytes, which may be the start of a separator
        self._block = Collector(limit)

    def feed(self, data: bytes) -> Iterator[Content]:
        """Yields the messages that the data completes."""
        data = self._held + data
        # Every separator has a line end, and looking for that is much faster than the pattern.
        *ended, rest = self._separator.split(data) if b"\n" in data or b"\r" in data else [data]
        for piece in ended:
            if message := self._end_block(piece):
                yield message
        cut = max(len(rest) - self._held_size, 0)
        self._block.add(rest[:cut])
        self._held = rest[cut:]

    def finish(self) -> list[Content]:
        """Returns the message that the stream's end left without its separator, if there is one."""
        message = self._end_block(self._held)
        self._held = b""
        return [message] if message else []

    def _end_block(self, last_piece: bytes) -> Content | None:
        self._block.add(last_piece)
        block, self._block = self._block.content(), Collector(self._limit)
        return block if block.digest else self._message(block)

    def _message(self, block: Content) -> Content | None:
        """Returns the message in a block, or None if the block only keeps the connection alive."""
        raise NotImplementedError


class Lines(Splitter):
    """Splits JSON Lines and their like."""

    def __init__(self, limit: int) -> None:
        super().__init__(limit, rb"\n", longest_separator=1)

    def _message(self, block: Content) -> Content | None:
        line = block.body.strip("\r\x1e ")
        return Content(line) if line else None


class ServerSentEvents(Splitter):
    """Splits server-sent events. A comment is a keep-alive, and so is empty data with no other field."""

    def __init__(self, limit: int) -> None:
        super().__init__(limit, rb"(?>\r\n|\n|\r){2}", longest_separator=4)

    def _message(self, block: Content) -> Content | None:
        data, stray_lines, fields = [], [], {}
        for line in _LINE_END.split(block.body.removeprefix("\ufeff")):
            name, _, value = line.partition(":")
            if name == "data":
                data.append(value.removeprefix(" "))
            elif name in _EVENT_FIELDS:
                fields[_EVENT_FIELDS[name]] = value.removeprefix(" ")
            elif name:
                stray_lines.append(line)
        if stray_lines:
            fields["line"] = "\n".join(stray_lines)
        if fields.get("type") in ("message", ""):  # both mean the default
            del fields["type"]
        if not any(data):
            if not fields:
                return None
            if "type" in fields:
                fields["dispatched"] = "yes" if data else "no: it has no data line"
        return Content("\n".join(data), fields=tuple(fields.items()))

    def finish(self) -> list[Content]:
        return [rest._replace(fields=(*(rest.fields or ()), ("cut", "in mid-event"))) for rest in super().finish()]


class Parts(Splitter):
    """Splits a multipart stream. Each message is a multipart body of one part, so its values keep their places.

    A part is complete as soon as the next boundary has come, since a server then waits until it has more to say.
    """

    def __init__(self, limit: int, boundary: str) -> None:
        self._delimiter = f"--{boundary}"
        delimiter = to_bytes(self._delimiter)
        super().__init__(limit, rb"\r?\n" + re.escape(delimiter), longest_separator=len(delimiter) + 2)
        self._held = b"\n"  # the first boundary needs no line end before it
        self._has_begun = self._is_closed = False

    def finish(self) -> list[Content]:
        rest = super().finish()
        if self._is_closed:
            return rest
        return [(rest[0] if rest else Content())._replace(fields=(("cut", "before the last boundary"),))]

    def _message(self, block: Content) -> Content | None:
        text = block.body
        if self._has_begun and text.startswith("--"):
            self._is_closed, text = True, text.removeprefix("--")
        is_part = self._has_begun and not self._is_closed
        self._has_begun = True
        if not text.strip() or (is_part and _EMPTY_OBJECT_PART.fullmatch(text)):
            return None
        return Content(f"{self._delimiter}{text}\r\n{self._delimiter}--" if is_part else text.strip())


def server_sent_event(body: str, fields: dict[str, str]) -> str:
    """Writes an event as it stands on the wire."""
    lines = [f"{name}: {fields[ours]}" for name, ours in _EVENT_FIELDS.items() if ours in fields]
    lines += [f"data: {line}" for line in body.split("\n")]
    return "\n".join(lines) + "\n\n"
