"""Finds the secrets in a script, style sheet, font or image. One can be huge, so RE2 finds where to look.

A program is full of words such as `token:` that name no value, so a name counts only before a quoted text.
"""

from collections.abc import Iterator
from typing import NamedTuple

from samewire.bodies import jsons
from samewire.events import Event
from samewire.model.lazy import regex
from samewire.model.literals import as_ascii, sha256_of
from samewire.rules.redaction import HIDING, Redaction, Ruling
from samewire.vault.find import formats, prose, typed
from samewire.vault.find.formats import SecretSpan, any_pattern
from samewire.vault.looks import SHORTEST_RUN, Span, is_like_a_password, is_random, runs_in
from samewire.vault.store import wrapped
from samewire.vault.store.index import SHORTEST_PIECE
from samewire.vault.store.latest import Latest
from samewire.vault.store.spellings import unescaped

_BINARY = regex(r"(?:image|font|audio|video)/|application/(?:wasm|(?:x-)?font-|vnd\.ms-fontobject)")
_PROGRAM = regex(r"text/css|(?:text|application)/(?:x-)?(?:java|ecma)script")
_JSONP = regex(r"""[\s/*]*+(?:(?:typeof [^(]{0,200})?[\w$.]++\(|[^{\[\n]{1,20}[;'],?)\s*+\[?\s*+\{\s*+\"""")
_FRAMED = regex(r"""(?:[a-z]++\n)*+[a-z]\["|[\s/*]*+[\w$.\[\]]++\("[\w:]{1,20}[\[{]""")  # `a["...` or `cb("42[...`
_PEM_WITH_A_KEY = regex(rf"{formats.PEM_BEGINS}(?:\s|\\[rn])++(?:Proc-Type|[A-Za-z0-9+/]{{32}})")

# For RE2: a quoted word after `name:`, `name =`, `name ||` or `("name",`, and an object under a plural.
_QUOTED_WORD = r"""[:=|?,] {0,4}\\?["'`][^\s"'`\\]{6,}\\?["'`]"""
_COLLECTION = r"""[sS]["']? ?[:=] ?[{\[]"""
_LINK = r"""https?://[^\s"'`<>\\]+"""
_NAME_BEFORE = regex(r"""([\w-]++)(?:\\?["'`]\]?)? *+(?:[:=]=*+|\|\||\?\?)\Z|\(\s*+["'`]([\w-]++)["'`] *+,\Z""")
_FARTHEST_NAME = 60
_WITH_ESCAPES = r"""[^\s"'`]*(?:%[0-9A-Fa-f]{2}|\\[/u]|&#?\w{2,6};)[^\s"'`]*"""  # for RE2

_MOST_KEPT, _MOST_DECODED = 128, 32 << 20  # of the answers that `search` keeps: files, and characters in all
LARGE = 100_000  # characters; of a larger asset, only the parts with escapes or base64 are decoded


class Searched(NamedTuple):
    secrets: list[SecretSpan]
    password_fields: list[int]  # where each has its type
    runs: list[Span]  # in which a known token may stand
    encoded: list[Span]  # the words with escapes, and the base64 of texts
    decoded: str  # all of those


_searched = Latest[tuple[bytes, tuple[str, ...]], Searched]()  # by the digest of the asset, and the rules


def is_asset(event: Event) -> bool:
    """Says that a body is a script, style sheet, font or image. JSON is not, even if an old API labels it as one."""
    media_type = event.header("content-type").lower()
    is_served_program = event.kind == "response" and _PROGRAM.match(media_type)
    if not is_served_program and not _BINARY.match(media_type):
        return False
    is_wrapped = _JSONP.match(event.body) or _FRAMED.match(event.body)
    return not is_wrapped and not (jsons.recognises(event.body, "") and event.document.format == "JSON")


def search(text: str, redaction: Redaction) -> Searched:
    """A browser gets the same few files again and again, so the answer is kept."""
    key = sha256_of(text), tuple(redaction.lines)
    found = _searched.get(key) or _search(text, redaction)
    _searched.put(key, found, _MOST_KEPT)
    while sum(len(each.decoded) for each in list(_searched.values())) > _MOST_DECODED:
        _searched.popitem(last=False)
    return found


def _search(text: str, redaction: Redaction) -> Searched:
    data, runs = as_ascii(text), runs_in(text)
    secrets = _secrets_in(text, redaction)
    encoded = [found.span() for found in any_pattern((_WITH_ESCAPES,)).finditer(data)]
    decoded = [text[start:end] for start, end in encoded]
    for span, inner, _ in wrapped.texts_in(text, runs, SHORTEST_RUN):
        if _secrets_in(inner, redaction) or any(_announced(inner, redaction)):
            secrets.append(SecretSpan(span, "secret"))
        else:
            encoded.append(span)
            decoded.append(inner)
    fields = [found.start() for found in any_pattern((typed.HINT,)).finditer(data)]
    long_runs = [(start, end) for start, end in runs if end - start >= SHORTEST_PIECE]
    return Searched(secrets, fields, long_runs, encoded, unescaped("\n".join(decoded)))


def _secrets_in(text: str, redaction: Redaction) -> list[SecretSpan]:
    data = as_ascii(text)
    return [*_formatted(text, data), *in_code(text, redaction), *_in_links(text, data, redaction)]


def _announced(text: str, redaction: Redaction) -> Iterator[SecretSpan]:
    """Yields the values after `name=` or `name:` in a link or in settings, which need no quotes."""

    def ruling(name: str) -> Ruling:
        return redaction.ruling(("query", name), name)

    for span, name, codec in prose.named(text, lambda name: ruling(name) in HIDING, from_server=True):
        if _fits(text[slice(*span)], ruling(name)):
            yield SecretSpan(span, name, codec)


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
        formatted = (*formats.in_text(link), *formats.in_links(link, ""))
        found = [each for each in formatted if is_like_a_password(link[slice(*each.span)])]
        for each in (*found, *_announced(link, redaction)):
            yield each._replace(span=(hint.start() + each.span[0], hint.start() + each.span[1]))


def in_code(text: str, redaction: Redaction) -> Iterator[SecretSpan]:
    """Yields the quoted texts that a program gives a secret name, if they are no words and no path."""
    for hint in any_pattern((_QUOTED_WORD, _COLLECTION)).finditer(as_ascii(text)):
        start, end = hint.span()
        if text[end - 1] in "{[":
            name = _name_before(text, end - 1)
            if name and redaction.ruling(("body",), name) is Ruling.SECRET:
                yield from (SecretSpan(*each) for each in prose.below(text, end - 1, name))
            continue
        quoted = text[start + 1 : end].lstrip()
        first, value = end - len(quoted.lstrip("\\")) + 1, quoted.strip("\\\"'`")
        if is_like_a_password(value) or is_random(value):  # most are words, and looking up a name takes far longer
            name = _name_before(text, start + 1)
            if name and _fits(value, redaction.ruling(("body",), name)):
                yield SecretSpan((first, first + len(value)), name)


def _name_before(text: str, end: int) -> str:
    found = _NAME_BEFORE.search(text[max(end - _FARTHEST_NAME, 0) : end].rstrip())
    return found[1] or found[2] if found else ""


def _fits(value: str, ruling: Ruling) -> bool:
    if ruling is Ruling.SECRET:
        return is_like_a_password(value)
    return ruling is Ruling.SECRET_IF_RANDOM and is_random(value)
