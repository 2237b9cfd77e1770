"""Redaction files: which names and places hold secrets. The later line wins.

They are apart from comparison rules, so that an edit for noise cannot expose a secret.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Literal, Self

from samewire.model.errors import Unverified, did_you_mean
from samewire.model.places import Place, words_of
from samewire.rules.documents import Document, entries, gather, refuse_mistakes
from samewire.rules.headings import EVERYWHERE
from samewire.rules.selectors import Selector, parse_selector
from samewire.shipped import PRESETS

Ruling = Literal["secret", "keep", "ordinary", ""]
VERBS: tuple[Ruling, ...] = ("secret", "keep", "ordinary")
FORMATS = ("email", "phone", "card")


@lru_cache(maxsize=4096)
def _spellings(glob: str) -> re.Pattern[str]:
    """Matches `words_of` a name. Word breaks do not count, except one that the glob has next to a `*`."""
    pieces = glob.split("*")
    for index, piece in enumerate(pieces):
        before = "_" * (index > 0 and piece.startswith(("_", "-")))
        after = "_" * (index < len(pieces) - 1 and len(piece) > 1 and piece.endswith(("_", "-")))
        pieces[index] = before + "_?".join(words_of(piece).replace("_", "")) + after
    middle = "".join(f"(?>.*?{piece})" for piece in pieces[1:-1])  # atomic, so that it cannot backtrack
    return re.compile(f"{pieces[0]}{middle}.*{pieces[-1]}" if len(pieces) > 1 else pieces[0])


def _is_named(glob: str, name: str) -> bool:
    return glob == name or bool((words := words_of(name)) and _spellings(glob).fullmatch(words))


@dataclass(frozen=True)
class _Line:
    text: str
    where: Selector
    ruling: Ruling

    def applies(self, place: Place, name: str) -> bool:
        where = self.where
        if where.part == "name":
            return _is_named(where.names[0], name)
        if where.part == "body":  # and all that lies within
            named = self.name == "*" or self.name in place
            return named and any(where.selects(place[:length]) for length in range(1, len(place) + 1))
        return len(place) > 1 and place[0] == where.part and _is_named(where.names[0], str(place[1]))

    @cached_property
    def name(self) -> str:
        keys = [key for _, key in self.where.segments if isinstance(key, str)]
        return (self.where.names or keys or ["*"])[-1]


class Redaction:
    def __init__(self, lines: Sequence[_Line]) -> None:
        self.lines = [f"{line.text}: {line.ruling}" for line in lines]
        formats = {line.name: line.ruling for line in lines if line.where.part == "format"}
        self.formats = frozenset(name for name, ruling in formats.items() if ruling == "secret")
        self.names = [line.name for line in lines if line.ruling == "secret" and line.where.part != "format"]
        # Apart, because places are many and paths few, while names are few and globs many.
        paths = [(order, line) for order, line in enumerate(lines) if line.where.part == "body"]
        others = [(order, line) for order, line in enumerate(lines) if line.where.part not in ("body", "format")]
        self._by_path, self._by_name = (lru_cache(1 << 14)(partial(_latest, some)) for some in (paths, others))

    @classmethod
    def from_lines(cls, lines: Iterable[str]) -> Self:
        """The rules that a capture's header names."""
        try:
            pairs = [line.rpartition(": ") for line in lines]
            return cls([_Line(text, _selector(text), _ruling(verb)) for text, _, verb in pairs])
        except ValueError as error:
            raise Unverified(f"the capture's header has a bad redaction rule: {error}") from None

    def verdict(self, place: Place, name: str) -> Ruling:
        if place[:1] != ("body",):
            return self._by_name(place[:2], name)[1]
        return max(self._by_name((), name), self._by_path(place, ""))[1]


def _latest(lines: list[tuple[int, _Line]], place: Place, name: str) -> tuple[int, Ruling]:
    return next(((order, line.ruling) for order, line in reversed(lines) if line.applies(place, name)), (-1, ""))


def _one_of(what: str, choices: Sequence[str], text: str) -> str:
    if text.lower() not in choices:
        raise ValueError(f"unknown {what} '{text}'" + (did_you_mean(text, choices) or f"; use {', '.join(choices)}"))
    return text.lower()


def _ruling(text: str) -> Ruling:
    return next(verb for verb in VERBS if verb == _one_of("redaction rule", VERBS, text))


def _selector(text: str) -> Selector:
    first, _, rest = text.partition(" ")
    if first.lower() == "format" and rest:
        return Selector("format", (_one_of("format", FORMATS, rest.strip()),))
    where = parse_selector(text)
    if where.request or where.filtered or where.part not in ("name", "body", "header", "cookie", "query"):
        raise ValueError("redaction takes a name, a JSONPath without filters, header X, cookie X, query X or format X")
    if len(where.names) > 1:
        raise ValueError("redaction takes a cookie's name, without an attribute")
    return where


def load_redaction(files: Sequence[Path]) -> Redaction:
    """`redact.yaml`, then each file after what it includes. Raises Unverified with every mistake, one a line."""
    documents = gather(Document(Path(file)) for file in (PRESETS / "redact.yaml", *files))
    lines = []
    for document in documents:
        for heading, selector, value in entries(document):
            document.parse(heading, partial(_one_of, "heading for redaction", (EVERYWHERE,)))
            if selector:
                where, ruling = document.parse(selector, _selector), document.parse(value, _ruling)
                lines += [_Line(selector.value.strip(), where, ruling)] if where and ruling else []
            elif document.items(value):
                document.note(value, "expected indented lines such as 'pin: secret'")
    refuse_mistakes(documents)
    return Redaction(lines)
