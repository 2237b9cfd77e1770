"""Stores a text that stood in base64, or as MessagePack or CBOR among other bytes, so that a tag can stand in it.

The base64 of `PORT=80 PW=Tulip9041x` is stored as `REDACTED:base64.json(PORT%3D80%20PW%3D<REDACTED:...:url>)`. The
text is percent-encoded, so that it fits into any format. Before the bracket stand the spellings that turn it back.
"""

import re
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from samewire.bodies import escapes
from samewire.bodies.document import Document
from samewire.events import Message
from samewire.events.contents import unpacked
from samewire.model.lazy import regex
from samewire.model.tags import MARK, PATTERN
from samewire.model.text import to_bytes, to_text
from samewire.vault.looks import Span, from_base64, runs_in, with_padding

STORED = regex(rf"{MARK}(?P<spellings>(?:gzip|base64|msgpack|cbor)[\w.+-]*+)\((?P<text>[^()]*+)\)")
# Near the start stands a map or a list, and the first thing in it is a word.
PACKED = regex(r"(?s).{0,24}?(?:[\udc81-\udcbf]|[\udcb9\udcde]\0.)[\udca2-\udcbfb-w][A-Za-z][a-z]")
SHORTEST_RUN = 16

_LINES = regex(r"(?:(?:[\w+/]{76}|[\w+/]{64}|[\w+/]{60})\r?\n)++(?:[\w+/]++={0,2}+(?![^\s<\"']))?", re.ASCII)
_NO_TEXT = regex(r"[\x00-\x08\x0e-\x1a\x7f\udc80-\udcff]")
_TAG_OR_OTHER = regex(rf"({PATTERN})|[^<]++|<")
_HEAD = 64
_GZIP = "H4sI"  # how it begins in base64
_MOST_GROWTH = 50  # a text that opens to more than so many times its size is left closed


class Wrapped(NamedTuple):
    """A text, and where its base64 stands."""

    span: Span
    text: str
    spelling: str


def texts_in(text: str, runs: list[Span] | None = None, shortest: int = SHORTEST_RUN) -> Iterator[Wrapped]:
    """Yields each run of base64 that is a text and no file of bytes. It may be broken into lines, as in a mail."""
    reached = 0
    for start, end in runs_in(text, shortest) if runs is None else runs:
        if text[start] == "b" and not _begins_as_text(text[start : min(end, start + _HEAD)]):
            start += 2 if text.startswith("b4", start) else 1  # so a text channel marks a message of bytes
        if start < reached or end - start < shortest or not _begins_as_text(text[start : min(end, start + _HEAD)]):
            continue
        lines = _LINES.match(text, start)
        reached = start + len(lines[0].rstrip()) if lines else end
        found = _read(text, (start, reached)) if lines else None
        if found := found or _read(text, with_padding(text, (start, end))):
            yield found


@lru_cache(maxsize=4096)
def _begins_as_text(head: str) -> bool:
    if head.islower():
        return False  # such as an id in hex digits
    return head.startswith(_GZIP) or _is_readable(from_base64(head)[:-3])  # the last character may be cut short


def _is_readable(text: str) -> bool:
    return not _NO_TEXT.search(text) or bool(PACKED.match(text))


def packed_in(text: str) -> Wrapped | None:
    """Returns the JSON of a text that is MessagePack or CBOR, but for the bytes of a type or a length before it."""
    start = len(text) - len(text.lstrip("\0\1\2\3\4\5\6\7\10\11\udcff"))
    event = unpacked(Message(-1, 0, "daemon", body=text[start:]))
    return Wrapped((start, len(text)), event.body, event.charset) if event.charset else None


def document_in(encoded: str) -> Wrapped | None:
    """Returns the JSON or XML that a whole value holds in base64."""
    found = next(texts_in(encoded, [(0, len(encoded.rstrip("=")))]), None)
    return found if found and Document(found.text).format in ("JSON", "XML") else None


def _read(text: str, span: Span) -> Wrapped | None:
    encoded = "".join(text[slice(*span)].split())
    inner = from_base64(encoded.rstrip("="))
    spelling = escapes.spelling(inner, encoded, "base64")
    if escapes.encode(inner, [spelling]) != encoded:
        return None
    if encoded.startswith(_GZIP):
        inner, spelling = _unzipped(to_bytes(inner)), f"gzip.{spelling}"
    return Wrapped(span, inner, spelling) if inner and _is_readable(inner) else None


def _unzipped(data: bytes) -> str:
    """Returns an empty text if the data is broken or grows too much. Gzip within gzip could grow without bound."""
    opener = zlib.decompressobj(wbits=31)
    try:
        text = to_text(opener.decompress(data, _MOST_GROWTH * len(data)))
    except zlib.error:
        return ""
    return text if opener.eof and not opener.unused_data and _GZIP not in text else ""


def escaped(redacted: str) -> str:
    """Percent-encodes a redacted text, all but its tags. Each of those notes that its value is to be encoded too."""
    return _TAG_OR_OTHER.sub(lambda it: f"{it[1][:-1]}:url>" if it[1] else escapes.encode(it[0], ["url"]), redacted)


def stored(escaped_text: str, spellings: Iterable[str]) -> str:
    """Returns what stands in a capture for some base64."""
    return f"{MARK}{'.'.join(spellings)}({escaped_text})"
