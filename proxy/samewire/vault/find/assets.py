"""Finds the secrets in a script, style sheet, font or image. One can be huge, so RE2 finds where to look.

A program is full of words such as `token:` that name no value, so a name counts only before a quoted text.
"""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from samewire.events import Event
from samewire.model.lazy import regex
from samewire.rules.redaction import Redaction, Ruling
from samewire.vault.find import formats, prose, typed
from samewire.vault.find.formats import SecretSpan, any_pattern
from samewire.vault.looks import Span, is_like_a_password, is_random, runs_in
from samewire.vault.store.index import SHORTEST_PIECE

_BINARY = regex(r"(?:image|font|audio|video)/|application/(?:wasm|(?:x-)?font-|vnd\.ms-fontobject)")
_PROGRAM = regex(r"text/css|(?:text|application)/(?:x-)?(?:java|ecma)script")
_JSONP = regex(r"""[\s/*]*+(?:typeof [^(]{0,200})?[\w$.]++\(\s*+\[?\s*+\{\s*+\"""")
_OPENS_LIKE_JSON = regex(r"[\ufeff\s]*+[\[{]")
_PEM_WITH_A_KEY = regex(rf"{formats.PEM_BEGINS}(?:\s|\\[rn])++(?:Proc-Type|[A-Za-z0-9+/]{{32}})")

# For RE2: a quoted word after `name:`, `name =`, `name ||` or `("name",`, and an object under a plural.
_QUOTED_WORD = r"""[:=|?,] {0,4}\\?["'`][^\s"'`\\]{6,}\\?["'`]"""
_COLLECTION = r"""[sS]["']? ?[:=] ?[{\[]"""
_LINK = r"""https?://[^\s"'`<>\\]+"""
_NAME_BEFORE = regex(r"""([\w-]++)(?:\\?["'`]\]?)? *+(?:[:=]=*+|\|\||\?\?)\Z|\(\s*+["'`]([\w-]++)["'`] *+,\Z""")
_FARTHEST_NAME = 60


class Searched(NamedTuple):
    secrets: list[SecretSpan]
    password_fields: list[int]  # where each has its type
    runs: list[Span]  # in which a known token may stand


def is_asset(event: Event) -> bool:
    """Says that a body is a script, style sheet, font or image. JSON is not, even if an old API labels it as one."""
    media_type = event.header("content-type").lower()
    is_served_program = event.kind == "response" and _PROGRAM.match(media_type)
    if not is_served_program and not _BINARY.match(media_type):
        return False
    return not _JSONP.match(event.body) and not _is_json(event.body)


def _is_json(text: str) -> bool:
    if not _OPENS_LIKE_JSON.match(text):
        return False
    try:
        json.loads(text.removeprefix("\ufeff"), parse_int=len)
    except (ValueError, RecursionError):
        return False
    return True


def search(text: str, redaction: Redaction) -> Searched:
    data = text.encode("ascii", "replace")
    secrets = [*_formatted(text, data), *in_code(text, redaction), *_in_links(text, data, redaction)]
    fields = [found.start() for found in any_pattern((typed.HINT,)).finditer(data)]
    return Searched(secrets, fields, runs_in(text, SHORTEST_PIECE))


search_large = lru_cache(maxsize=8)(search)  # a browser gets the same few bundles again and again


def _formatted(text: str, data: bytes) -> Iterator[SecretSpan]:
    """Libraries are full of names such as `sk-folding-cube-2` and of the first line of a key, so more must follow."""
    rows = [row for row in formats.FORMATS if row.name in ("token", "bearer")]
    reached = 0
    for hint in any_pattern(tuple(row.hint for row in rows)).finditer(data):
        start = hint.start()
        if start < reached or (text[start] == "-" and not _PEM_WITH_A_KEY.match(text, start)):
            continue
        if found := next(filter(None, (row.pattern.match(text, start) for row in rows)), None):
            reached = found.end()
            if formats.looks_drawn(found):
                yield SecretSpan(found.span(found.lastindex or 0), "token")


def _in_links(text: str, data: bytes, redaction: Redaction) -> Iterator[SecretSpan]:
    """Yields a link's password or key, the random part of a webhook's path, and its secret parameters."""
    for hint in any_pattern((_LINK, r"""://[^\s/"'`]*@""")).finditer(data):
        link = text[hint.start() : hint.end()]
        found = [*formats.in_text(link), *formats.in_links(link, "")]
        for span, name, codec in prose.named(link, lambda name: _hides(redaction, name), from_server=True):
            found.append(SecretSpan(span, name, codec))
        for each in found:
            start, end = each.span
            if _fits(link[start:end], Ruling.SECRET if each.name == "password" else Ruling.SECRET_IF_RANDOM):
                yield each._replace(span=(hint.start() + start, hint.start() + end))


def in_code(text: str, redaction: Redaction) -> Iterator[SecretSpan]:
    """Yields the quoted texts that a program gives a secret name, if they are no words and no path."""
    for hint in any_pattern((_QUOTED_WORD, _COLLECTION)).finditer(text.encode("ascii", "replace")):
        start, end = hint.span()
        if text[end - 1] in "{[":
            name = _name_before(text, end - 1)
            if name and redaction.ruling(("body",), name) is Ruling.SECRET:
                yield from (SecretSpan(*each) for each in prose.below(text, end - 1, name))
        elif name := _name_before(text, start + 1):
            value = text[start + 1 : end].lstrip()
            start, value = end - len(value.lstrip("\\")) + 1, value.strip("\\\"'`")
            if _fits(value, redaction.ruling(("body",), name)):
                yield SecretSpan((start, start + len(value)), name)


def _name_before(text: str, end: int) -> str:
    found = _NAME_BEFORE.search(text[max(end - _FARTHEST_NAME, 0) : end].rstrip())
    return found[1] or found[2] if found else ""


def _hides(redaction: Redaction, parameter: str) -> bool:
    return redaction.ruling(("query", parameter), parameter) in (Ruling.SECRET, Ruling.SECRET_IF_RANDOM)


def _fits(value: str, ruling: Ruling) -> bool:
    if ruling is Ruling.SECRET:
        return is_like_a_password(value)
    return ruling is Ruling.SECRET_IF_RANDOM and is_random(value)
