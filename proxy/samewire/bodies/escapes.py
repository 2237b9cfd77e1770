"""How a format escapes the values in it, and the way back.

A *codec*, such as `json`, decodes in one way. But writers differ in what they escape, so each codec has several
*spellings*. The spelling that reproduces what stood on the wire goes into the tag, so that a replayed request has the
client's own bytes.
"""

import base64
import gzip
import html
import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from json.encoder import encode_basestring, encode_basestring_ascii
from typing import NamedTuple
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from samewire.model.text import PACKINGS, to_bytes, to_text

Spell = Callable[[str], str]

_SURROGATE_PAIR = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_JSON_ESCAPE = _SURROGATE_PAIR + r'|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]'
_PERCENT_ESCAPE = r"%[c-fC-F][0-9a-fA-F](?:%[89abAB][0-9a-fA-F]){1,3}|%[0-9a-fA-F]{2}"  # one UTF-8 character
_HTML_ESCAPE = r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z]{2,8});"


class _Unescaper(NamedTuple):
    """Decodes one escape at a time, so that positions in the decoded text can be traced back."""

    escape: re.Pattern[str]
    unescape: Spell


def _unescaper(escape: str, unescape: Spell) -> _Unescaper:
    return _Unescaper(re.compile(escape), lru_cache(1024)(unescape))


_CODECS = {
    "json": _unescaper(_JSON_ESCAPE, lambda escape: json.loads(f'"{escape}"')),
    "url": _unescaper(_PERCENT_ESCAPE, lambda escape: unquote(escape, errors="surrogateescape")),
    "form": _unescaper(_PERCENT_ESCAPE + r"|\+", lambda escape: unquote_plus(escape, errors="surrogateescape")),
    "html": _unescaper(_HTML_ESCAPE, html.unescape),
}


def _json(text: str, *, ascii_only: bool = False) -> str:
    return (encode_basestring_ascii if ascii_only else encode_basestring)(text)[1:-1]


def _json_as_dotnet(text: str) -> str:
    """Escapes like .NET, which also escapes what is special in HTML, and writes hex digits in upper case."""

    def respell(found: re.Match[str]) -> str:
        if found["code"]:
            return "\\u" + found["code"].upper()
        character = found[0][-1]
        return f"\\u{ord(character):04X}" if character in "<>&+`'\"" else found[0]

    return re.sub(r"\\u(?P<code>[0-9a-f]{4})|\\.|[<>&+`']", respell, _json(text, ascii_only=True))


def _url(text: str, safe: str = "") -> str:
    return quote(to_bytes(text), safe=safe)


def _with_lower_case_escapes(text: str) -> str:
    return re.sub("%..", lambda found: found[0].lower(), text)


def _markup(text: str, double_quote: str = '"', single_quote: str = "'") -> str:
    return html.escape(text, quote=False).replace('"', double_quote).replace("'", single_quote)


# These names stand in the tags of stored captures, so none may change its meaning.
SPELLINGS: dict[str, Spell] = {
    "json": _json,
    "json-ascii": lambda text: _json(text, ascii_only=True),
    "json-slash": lambda text: _json(text, ascii_only=True).replace("/", "\\/"),
    "json-html": lambda text: re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", _json(text)),
    "json-net": _json_as_dotnet,
    "url": _url,
    "url-slash": lambda text: _url(text, "/"),
    "url-js": lambda text: _url(text, "!'()*"),
    "url-lower": lambda text: _with_lower_case_escapes(_url(text)),
    "form": lambda text: quote_plus(to_bytes(text)),
    "form-web": lambda text: quote_plus(to_bytes(text), safe="*").replace("~", "%7E"),
    "form-net": lambda text: _with_lower_case_escapes(quote_plus(to_bytes(text), safe="!*()")),
    "html": html.escape,
    "html-text": _markup,
    "html-quot": lambda text: _markup(text, "&quot;"),
    "html-apos": lambda text: _markup(text, "&quot;", "&apos;"),
    "html-39": lambda text: _markup(text, "&quot;", "&#39;"),
    "html-34": lambda text: _markup(text, "&#34;", "&#39;"),
    "gzip": lambda text: to_text(gzip.compress(to_bytes(text), mtime=0)),
    "base64": lambda text: base64.b64encode(to_bytes(text)).decode(),
    "base64-bare": lambda text: base64.b64encode(to_bytes(text)).decode().rstrip("="),
    "base64-url": lambda text: base64.urlsafe_b64encode(to_bytes(text)).decode(),
    "base64-url-bare": lambda text: base64.urlsafe_b64encode(to_bytes(text)).decode().rstrip("="),
    **{name: partial(lambda packing, text: to_text(to_bytes(text, packing)), name) for name in PACKINGS},
}


def _named(*prefixes: str) -> list[str]:
    return [name for name in SPELLINGS if name.startswith(prefixes)]


_SPELLINGS_OF_CODEC = {
    "json": _named("json"),
    "url": _named("url"),
    "form": _named("url", "form"),
    "html": _named("html"),
    "base64": _named("base64"),
}


def decode(raw: str, codec: str) -> str:
    """Undoes a codec's escapes. What is no valid escape stays as it is."""
    if codec not in _CODECS:
        return raw
    escape, unescape = _CODECS[codec]
    return escape.sub(lambda found: unescape(found[0]), raw)


def encode(text: str, spellings: Iterable[str]) -> str:
    """Applies spellings in turn. A name that is no spelling, as a tag's notes may hold, changes nothing."""
    for name in spellings:
        if name in SPELLINGS:
            text = SPELLINGS[name](text)
    return text


def spelling(value: str, raw: str, codec: str) -> str:
    """Returns the name of the spelling that turns `value` into `raw`.

    If none does, this is the codec's usual spelling, or an empty text where the writer escaped nothing.
    """
    if codec not in _SPELLINGS_OF_CODEC:
        return ""
    for name in _SPELLINGS_OF_CODEC[codec]:
        if SPELLINGS[name](value) == raw:
            return name
    return "" if value == raw else codec


def offsets(raw: str, codec: str) -> Callable[[int], int]:
    """Returns a function that maps a position in the decoded text to the same position in `raw`."""
    escape, unescape = _CODECS[codec]
    positions = [0]  # in the decoded text, after each escape
    leads = [0]  # how far `raw` is ahead at each of those positions
    for found in escape.finditer(raw):
        leads.append(leads[-1] + len(found[0]) - len(unescape(found[0])))
        positions.append(found.end() - leads[-1])
    return lambda position: position + leads[bisect_right(positions, position) - 1]
