"""Turns the bytes of one body or message into what an event stores of them."""

import codecs
import hashlib
import io
import re
from typing import NamedTuple

from samewire.events import E, Event, Headers, Message
from samewire.model.errors import Unverified
from samewire.model.lazy import regex
from samewire.model.text import PACKINGS, to_bytes, to_text

_CHARSET = regex(r"""(?i)charset\s*=\s*["']?([\w.:-]+)""")
_NO_CHARSETS = ("punycode", "unicode-escape")  # Python has codecs of these names, but no client does
# A byte order mark, or eight ASCII characters. Each group is named for its charset.
_WIDE_OPENING = re.compile(
    rb"(?P<utf_32_le>\xff\xfe\0\0)|(?P<utf_32_be>\0\0\xfe\xff)"
    rb"|(?P<utf_16_le>\xff\xfe|(?:[\s -~]\0){8})|(?P<utf_16_be>\xfe\xff|(?:\0[\s -~]){8})"
)
_WORD = re.compile(rb"[a-z]{4}")


class Content(NamedTuple):
    """A body or a message. The first three fields are those of `Event`."""

    body: str = ""
    charset: str = ""
    digest: str = ""
    fields: Headers | None = None  # those of a server-sent event, and how a message fell short

    def into(self, event: E) -> E:
        """Returns the event with this content."""
        headers = event.headers if self.fields is None else self.fields
        return event.replace(body=self.body, charset=self.charset, digest=self.digest, headers=headers)


class Collector:
    """Collects bytes up to a limit. Past the limit, it keeps only their length and digest."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._size = 0
        self._data = io.BytesIO()
        self._hash: hashlib._Hash | None = None

    def add(self, data: bytes) -> None:
        self._size += len(data)
        if self._size <= self._limit:
            if self._data.tell():
                self._data.write(data)
            else:  # most bodies come in one piece, which this does not copy
                self._data = io.BytesIO(data)
                self._data.seek(0, io.SEEK_END)
            return
        if self._hash is None:
            self._hash = hashlib.sha256(self._data.getvalue())
            self._data = io.BytesIO()
        self._hash.update(data)

    def content(self, media_type: str = "") -> Content:
        """Returns what was collected: text in the charset that fits it, or else its length and digest."""
        if self._hash:
            return Content(digest=f"{self._size} bytes, sha256 {self._hash.hexdigest()}")
        data = self._data.getvalue()
        # A secret is only seen in text that was decoded rightly. So UTF-16 counts even under another label.
        for charset in (_wide_charset(data), charset_named(media_type)):
            if charset and _is_in_charset(data, charset):
                return Content(data.decode(charset), charset)
        return Content(to_text(data))


def may_be_packed(event: Event) -> bool:
    """Says that an event is a binary message, or that its body begins as a map or list does in MessagePack or CBOR."""
    if not event.body or event.charset in PACKINGS:
        return False
    if isinstance(event, Message):
        return event.binary
    return "\udc80" <= event.body[0] <= "\udcdf" or (event.body[0] > "\x7f" and _is_named_packed(event))


def _is_named_packed(event: Event) -> bool:
    return any(word in event.header("content-type").lower() for word in ("pack", "cbor"))


def unpacked(event: E) -> E:
    """Returns the event with JSON in place of MessagePack or CBOR. Too much of that is kept as its digest."""
    from samewire.model import packed

    data = to_bytes(event.body, event.charset)
    is_likely = _is_named_packed(event) or bool(_WORD.search(data))  # other bytes may parse by chance
    likeliest = event
    for packing in sorted(PACKINGS, key=lambda name: name not in event.header("content-type")):
        try:
            readable = event.replace(body=packed.unpack(data, packing), charset=packing)
            if packed.pack(readable.body, packing) == data:
                return readable
        except ValueError:
            continue
        except packed.TooLarge:
            if is_likely and event.sender == "peer":  # replay would have to send it
                raise Unverified("a client's MessagePack or CBOR has over 1,000,000 values or 100 levels") from None
            return event.replace(body="", digest=digest_of(event)) if is_likely else event
        if is_likely and likeliest is event:  # its writer spent more bytes on some value than ours does
            likeliest = readable
    return likeliest


def digest_of(event: Event) -> str:
    """Returns what would stand for an event's body if that were over the limit."""
    collector = Collector(limit=-1)
    collector.add(to_bytes(event.body, event.charset))
    return collector.content().digest


def charset_named(media_type: str) -> str:
    """Returns Python's name for the charset in a Content-Type. It is empty for UTF-8, and for what is no charset."""
    named = _CHARSET.search(media_type)
    if not named:
        return ""
    try:
        charset = codecs.lookup(named[1]).name
        "a".encode(charset, "surrogateescape")  # this fails for codecs such as `hex`
    except (LookupError, ValueError):
        return ""
    return "" if charset in ("utf-8", *_NO_CHARSETS) else charset


def _wide_charset(data: bytes) -> str:
    """Returns UTF-16 or UTF-32 with its byte order, if the data begins like it. A byte order mark stays in the text."""
    opening = _WIDE_OPENING.match(data)
    return opening.lastgroup.replace("_", "-") if opening and opening.lastgroup else ""


def _is_in_charset(data: bytes, charset: str) -> bool:
    """Says that the data makes sense in a charset, and that its text gives the same bytes back."""
    extends_ascii = to_bytes("a", charset) == b"a"
    # ASCII under the label of UTF-16 or EBCDIC would decode to nonsense.
    if not extends_ascii and b"\0" not in data and "\ufffd" not in data[:4096].decode("utf-8", "replace")[:-1]:
        return False
    try:
        return to_bytes(data.decode(charset), charset) == data
    except ValueError:
        return False
