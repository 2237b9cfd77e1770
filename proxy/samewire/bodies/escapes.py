"""How a layer spells the values in it, and the way back.

A codec decodes in one way, but writers differ in what they escape. The spelling that reproduces what stood on the wire
goes into the tag, so that a replayed request has the client's own bytes.
"""

import base64
import html
import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from samewire.model.events import to_bytes

Spell = Callable[[str], str]

_JSON_ESCAPE = r'\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]'
_PERCENT = r"%[c-fC-F][0-9a-fA-F](?:%[89abAB][0-9a-fA-F]){1,3}|%[0-9a-fA-F]{2}"
_CODECS: dict[str, tuple[re.Pattern[str], Spell]] = {
    "json": (re.compile(_JSON_ESCAPE), lambda escape: json.loads(f'"{escape}"')),
    "url": (re.compile(_PERCENT), lambda escape: unquote(escape, errors="surrogateescape")),
    "form": (re.compile(_PERCENT + r"|\+"), lambda escape: unquote_plus(escape, errors="surrogateescape")),
    "html": (re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z]{2,8});"), html.unescape),
}
_CODECS = {name: (pattern, lru_cache(1024)(unescape)) for name, (pattern, unescape) in _CODECS.items()}


def _json(text: str, ascii_only: bool = False) -> str:
    return json.dumps(text, ensure_ascii=ascii_only)[1:-1]


def _dotnet(found: re.Match[str]) -> str:
    if len(found[0]) == 6:
        return "\\u" + found[0][2:].upper()
    return f"\\u{ord(found[0][-1]):04X}" if found[0][-1] in "<>&+`'\"" else found[0]


def _url(text: str, safe: str = "") -> str:
    return quote(to_bytes(text), safe=safe)


def _xml(text: str, double: str = '"', single: str = "'") -> str:
    return html.escape(text, quote=False).replace('"', double).replace("'", single)


SPELLINGS: dict[str, Spell] = {
    "json": _json,
    "json-ascii": lambda text: _json(text, True),
    "json-slash": lambda text: _json(text, True).replace("/", "\\/"),
    "json-html": lambda text: re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", _json(text)),
    "json-net": lambda text: re.sub(r"\\u[0-9a-f]{4}|\\.|[<>&+`\']", _dotnet, _json(text, True)),
    "url": _url,
    "url-slash": lambda text: _url(text, "/"),
    "url-js": lambda text: _url(text, "!'()*"),
    "url-lower": lambda text: re.sub("%..", lambda found: found[0].lower(), _url(text)),
    "form": lambda text: quote_plus(to_bytes(text)),
    "form-web": lambda text: quote_plus(to_bytes(text), safe="*").replace("~", "%7E"),
    "form-net": lambda text: re.sub("%..", lambda found: found[0].lower(), quote_plus(to_bytes(text), safe="!*()")),
    "html": html.escape,
    "html-text": _xml,
    "html-quot": lambda text: _xml(text, "&quot;"),
    "html-apos": lambda text: _xml(text, "&quot;", "&apos;"),
    "html-39": lambda text: _xml(text, "&quot;", "&#39;"),
    "html-34": lambda text: _xml(text, "&#34;", "&#39;"),
    "unurl": lambda text: unquote(text, errors="surrogateescape"),  # a cookie's value, sent back in a header
    "base64": lambda text: base64.b64encode(to_bytes(text)).decode(),
    "base64-bare": lambda text: base64.b64encode(to_bytes(text)).decode().rstrip("="),
    "base64-url": lambda text: base64.urlsafe_b64encode(to_bytes(text)).decode(),
    "base64-url-bare": lambda text: base64.urlsafe_b64encode(to_bytes(text)).decode().rstrip("="),
}
_FAMILIES = {"json": ("json",), "url": ("url",), "form": ("url", "form"), "html": ("html",), "base64": ("base64",)}
_CHOICES = {codec: [name for name in SPELLINGS if name.startswith(families)] for codec, families in _FAMILIES.items()}


def decode(raw: str, codec: str) -> str:
    if codec not in _CODECS:
        return raw
    pattern, unescape = _CODECS[codec]
    return pattern.sub(lambda found: unescape(found[0]), raw)


def encode(text: str, spellings: Iterable[str]) -> str:
    for name in spellings:
        text = SPELLINGS[name](text) if name in SPELLINGS else text
    return text


def spelling(value: str, raw: str, codec: str) -> str:
    """The spelling that gives `raw`, or else the codec's usual one. Empty if the writer escaped nothing."""
    if codec not in _CHOICES:
        return ""
    exact = next((name for name in _CHOICES[codec] if SPELLINGS[name](value) == raw), "")
    return exact or ("" if value == raw else codec)


def offsets(raw: str, codec: str) -> Callable[[int], int]:
    """Maps a position in the decoded text to the same position in `raw`."""
    pattern, unescape = _CODECS[codec]
    decoded, ahead = [0], [0]  # after each escape: the decoded position, and how far `raw` is ahead of it
    for found in pattern.finditer(raw):
        ahead.append(ahead[-1] + len(found[0]) - len(unescape(found[0])))
        decoded.append(found.end() - ahead[-1])
    return lambda position: position + ahead[bisect_right(decoded, position) - 1]
