"""Works out the bytes of a body from the text that a browser made of them.

A browser drops a byte-order mark, guesses a charset, replaces what it cannot decode, and may cut a long body. So each
way back is tried, and the body's stated length decides among them.
"""

import base64
import codecs
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from samewire.bodies.document import Document
from samewire.bodies.headers import parameter_of
from samewire.events import Event, Request, Response
from samewire.events.contents import charset_named
from samewire.importers.traffic import Lost, request_with_body
from samewire.model.lazy import regex
from samewire.model.text import to_bytes, to_text

Json = dict[str, Any]

_REPLACEMENT = "\ufffd"  # stands for bytes that could not be decoded
_BINARY = regex("[\0-\x08\x0e-\x1a\x80-\x9f\ufffd]")
_CUT_AT = 1_000_000  # Firefox cuts a body at 1 MiB
# Browsers read Latin-1 and ASCII as Windows-1252, and so also text that names no charset.
_READ_AS_WINDOWS_1252 = ("", "iso8859-1", "ascii", "cp1252")
_WINDOWS_1252 = {
    ord(character): byte for byte in range(0x80, 0xA0) for character in bytes([byte]).decode("cp1252", "ignore")
}


def answer_bytes(head: Response, content: Json, stored: bytes) -> bytes | None:
    """Returns an answer's body as it was sent but decompressed, or None if the file cannot give it back."""
    try:
        # Playwright's files hold a text as the browser decoded it, in UTF-8.
        text = stored.decode() if stored else content["text"]
    except UnicodeDecodeError:
        return None if len(stored) < _true_length(head, content, stored) else stored
    length = _true_length(head, content, to_bytes(text))
    if stored and not content.get("_file") and length in (0, len(stored)):
        return stored
    return _encoded(text, head, length)


def _encoded(text: str, head: Response, length: int) -> bytes | None:
    """Returns the bytes behind an answer's text. `length` is 0 if it is not known."""
    readings = list(_readings(text, head))
    if not length:
        return None if _REPLACEMENT in text else _likeliest(readings, head)
    if matching := [data for data in readings if len(data) == length]:
        return matching[0]
    # No reading fits. A body that someone edited, as to take a secret out, is still worth comparing.
    edited = _REPLACEMENT not in text and (Document(text).format == "JSON" or (text.isascii() and len(text) > length))
    return readings[0] if edited else None


def _true_length(head: Response, content: Json, exported: bytes) -> int:
    """Returns the length of the body on the wire but decompressed, or 0 if the file does not tell."""
    stated = _content_length(head)
    if stated and not head.header("content-encoding"):
        return stated
    size = max(int(content.get("size") or 0), 0)
    # Some exporters give the compressed size, and Playwright that of its own text.
    return 0 if size in (stated, len(exported)) else size


def _content_length(head: Event) -> int:
    stated = head.header("content-length").strip()
    return int(stated) if stated.isdecimal() else 0


def _readings(text: str, head: Event) -> Iterator[bytes]:
    """Yields the bytes that a browser would have decoded to this text, beginning with the plainest."""
    media_type = head.header("content-type").lower()
    charset = charset_named(media_type)
    windows_1252 = _as_windows_1252(text)
    if charset and charset in _READ_AS_WINDOWS_1252 and windows_1252:
        yield windows_1252
    yield to_bytes(text, charset)
    yield codecs.BOM_UTF8 + to_bytes(text)
    if windows_1252 and _names_no_charset(head):
        yield windows_1252
    yield codecs.BOM_UTF16_LE + to_bytes(text, "utf-16-le")


def _likeliest(readings: list[bytes], head: Event) -> bytes:
    """Picks a reading where no length decides. Text such as `Ã©` is taken for UTF-8 that the browser misread."""
    if _names_no_charset(head):
        with suppress(UnicodeDecodeError):
            misread = _as_windows_1252(readings[0].decode())
            if misread.decode():
                return misread
    return readings[0]


def _names_no_charset(head: Event) -> bool:
    """Returns whether the browser had to guess the charset of a text."""
    media_type = head.header("content-type").lower()
    return "charset" not in media_type and "json" not in media_type and "event-stream" not in media_type


def _as_windows_1252(text: str) -> bytes:
    """Encodes as browsers do, with five characters that Python's codec lacks. Returns no bytes if that fails."""
    try:
        return text.translate(_WINDOWS_1252).encode("latin-1")
    except UnicodeEncodeError:
        return b""


def with_posted_body(head: Request, asked: Json, stored: bytes) -> Request:
    """Returns a request with its body. Raises Lost if the file cannot give that back."""
    posted = asked.get("postData") or {}
    length = _content_length(head) or max(int(asked.get("bodySize") or 0), 0)
    text = "" if stored else posted.get("text") or to_text(_from_params(posted.get("params") or [], head))
    data = stored or _posted_bytes(text, head, length)
    _check_whole(data, text, head, length)
    # A browser does not open what a page compressed, but a proxy that writes HAR does.
    return request_with_body(head, data, compressed=len(data) == length and bool(head.header("content-encoding")))


def _check_whole(data: bytes, text: str, head: Request, length: int) -> None:
    """Raises Lost if `data`, which was made from `text`, is not all of what the client sent."""
    # Browsers leave out a large body, and the files in a form. Any other short body was edited, and can be sent.
    is_form = head.header("content-type").startswith("multipart/")
    may_be_cut = not data or len(data) >= _CUT_AT or is_form or not (text or head.header("content-encoding"))
    if may_be_cut and len(data) < length:
        raise Lost("the file does not hold all of a request's body")
    is_binary = (_BINARY.search(text) and not text.isascii()) or (is_form and length and "filename=" in text)
    if is_binary and len(data) != length:
        raise Lost("the file holds a request's binary body as text, and has lost some of its bytes")


def _posted_bytes(text: str, head: Request, length: int) -> bytes:
    """Encodes a request's text. Tools write bytes as Latin-1, Windows-1252 or base64, and the length tells which."""
    readings = [to_bytes(text, charset_named(head.header("content-type"))), _as_windows_1252(text)]
    with suppress(ValueError):
        readings.append(base64.b64decode("".join(text.split()), validate=True))
    return next((data for data in readings if data and len(data) == length), readings[0])


def _from_params(params: list[Json], head: Request) -> bytes:
    """Builds a form from the fields that the file lists in place of its text."""
    boundary = parameter_of(head.header("content-type"), "boundary")
    if not params or not boundary:
        return urlencode([(each["name"], to_bytes(each.get("value") or "")) for each in params]).encode()
    lines = [line for each in params for line in (f"--{boundary}", *_part_lines(each))]
    return to_bytes("\r\n".join([*lines, f"--{boundary}--", ""]))


def _part_lines(param: Json) -> list[str]:
    """Returns the headers and the value of one part of a multipart form."""
    if param.get("fileName") and param.get("value") in (None, "", "(binary)"):
        raise Lost("the file does not hold an uploaded file")
    names = {"name": param["name"], "filename": param.get("fileName")}
    quoted = ['{}="{}"'.format(key, name.replace('"', "%22")) for key, name in names.items() if name]
    lines = [f"Content-Disposition: form-data; {'; '.join(quoted)}"]
    if param.get("contentType"):
        lines.append(f"Content-Type: {param['contentType']}")
    return [*lines, "", param["value"]]
