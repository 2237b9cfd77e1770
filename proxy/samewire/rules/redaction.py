"""Reads redaction files, which say what names and places hold secrets. The later line wins.

They are apart from comparison rules, so that an edit for noise cannot expose a secret.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import NamedTuple, Self

from samewire.model.errors import Unverified, did_you_mean
from samewire.model.places import Place, words_of
from samewire.rules.files import RuleFile, refuse_mistakes, with_includes
from samewire.rules.headings import EVERYWHERE
from samewire.rules.selectors import Selector, parse_selector
from samewire.shipped import PRESETS


class Ruling(StrEnum):
    """What a line says about the values that it covers."""

    SECRET = "secret"
    SECRET_IF_RANDOM = "secret if random"  # for a name such as `key`, which as often holds a word
    KEEP = "keep"  # the value stays readable, with all that is in it
    ORDINARY = "ordinary"  # the value stays readable, but a secret inside it is still hidden
    NONE = ""  # no line covers the value


VERBS = tuple(ruling.value for ruling in Ruling if ruling)
FORMATS = ("email", "phone", "card")
HIDING = (Ruling.SECRET, Ruling.SECRET_IF_RANDOM)


@dataclass(frozen=True)
class _Line:
    text: str  # of the selector
    where: Selector
    ruling: Ruling

    @property
    def keys(self) -> list[str]:
        """The names that every place it covers must have."""
        return [*self.where.names, *(key for _, key in self.where.segments if isinstance(key, str))]


class _Decision(NamedTuple):
    order: int  # of the line in the files
    ruling: Ruling


_UNDECIDED = _Decision(-1, Ruling.NONE)


class Redaction:
    """The lines of all redaction files, and what they say about a place."""

    def __init__(self, lines: Sequence[_Line]) -> None:
        self.lines = [f"{line.text}: {line.ruling}" for line in lines]
        formats = {line.keys[0]: line.ruling for line in lines if line.where.part == "format"}
        self.formats = frozenset(name for name, ruling in formats.items() if ruling in HIDING)
        self.names = _names_under(Ruling.SECRET, lines)
        self.names_if_random = _names_under(Ruling.SECRET_IF_RANDOM, lines)

        # Paths and names have a cache each, because places are many and paths few, while names are few and globs many.
        latest_first = list(enumerate(lines))[::-1]
        self._paths = [(order, line) for order, line in latest_first if line.where.part == "body"]
        self._globs = [(order, line) for order, line in latest_first if line.where.part not in ("body", "format")]
        self._by_path = lru_cache(1 << 14)(self._decide_by_path)
        self._by_name = lru_cache(1 << 14)(self._decide_by_name)

    @cached_property
    def path_keys(self) -> set[str]:
        """The keys that the JSONPaths among the lines name."""
        return {key for _, line in self._paths for key in line.keys}

    @cached_property
    def exempts_by_path(self) -> bool:
        """Whether a JSONPath keeps something readable, so that a secret name alone does not decide."""
        return any(line.ruling not in HIDING for _, line in self._paths)

    @classmethod
    def from_lines(cls, lines: Iterable[str]) -> Self:
        """Returns the rules that a capture's header names."""
        pairs = [line.rpartition(": ") for line in lines]
        try:
            parsed = [_Line(text, _selector(text), _ruling(verb)) for text, _, verb in pairs]
        except ValueError as error:
            raise Unverified(f"the capture's header has a bad redaction rule: {error}") from None
        return cls(parsed)

    def ruling(self, place: Place, name: str) -> Ruling:
        """Returns what the last line that covers a value says. The value stands at `place` and goes by `name`."""
        if place[:1] != ("body",):
            return self._by_name(place[:2], name).ruling
        return max(self._by_name((), name), self._by_path(place)).ruling

    def _decide_by_path(self, place: Place) -> _Decision:
        """A path covers all that lies within what it selects."""
        for order, line in self._paths:
            if all(key in place for key in line.keys):
                enclosing = (place[:length] for length in range(1, len(place) + 1))
                if any(map(line.where.selects, enclosing)):
                    return _Decision(order, line.ruling)
        return _UNDECIDED

    def _decide_by_name(self, place: Place, name: str) -> _Decision:
        """A bare name covers any part of an event. `header X` and its like cover one part."""
        names_by_part = {"name": name}
        if len(place) > 1:
            names_by_part[str(place[0])] = str(place[1])
        for order, line in self._globs:
            own_name = names_by_part.get(line.where.part)
            if own_name is not None and _matches(line.where.names[0], own_name):
                return _Decision(order, line.ruling)
        return _UNDECIDED


def _names_under(ruling: Ruling, lines: Sequence[_Line]) -> list[str]:
    """Returns a glob for each line with this ruling. A text in which none of them occurs holds nothing they cover."""
    return [
        max(line.keys, key=len, default="*") for line in lines if line.ruling == ruling and line.where.part != "format"
    ]


def _matches(glob: str, name: str) -> bool:
    words = words_of(name)
    return glob == name or bool(words and _pattern_for(glob).fullmatch(words))


@lru_cache(maxsize=4096)
def _pattern_for(glob: str) -> re.Pattern[str]:
    """Returns a pattern for `words_of` a name. Word breaks do not count, except one that the glob has next to a `*`."""
    pieces = glob.split("*")
    patterns = []
    for index, piece in enumerate(pieces):
        pattern = "_?".join(words_of(piece).replace("_", ""))
        if index > 0 and piece.startswith(("_", "-")):
            pattern = "_" + pattern
        if index < len(pieces) - 1 and len(piece) > 1 and piece.endswith(("_", "-")):
            pattern += "_"
        patterns.append(pattern)
    if len(patterns) == 1:
        return re.compile(patterns[0])
    middle = "".join(f"(?>.*?{pattern})" for pattern in patterns[1:-1])  # atomic, so that it cannot backtrack
    return re.compile(f"{patterns[0]}{middle}.*{patterns[-1]}")


def _one_of(what: str, choices: Sequence[str], text: str) -> str:
    if text.lower() not in choices:
        raise ValueError(f"unknown {what} '{text}'" + (did_you_mean(text, choices) or f"; use {', '.join(choices)}"))
    return text.lower()


def _ruling(text: str) -> Ruling:
    return Ruling(_one_of("redaction rule", VERBS, text))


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
    """Reads `redact.yaml`, then each file after what it includes. Raises Unverified with every mistake, one a line."""
    documents = with_includes(RuleFile(Path(file)) for file in (PRESETS / "redact.yaml", *files))
    lines = []
    for document in documents:
        for heading, selector, value in document.entries():
            document.parse(heading, partial(_one_of, "heading for redaction", (EVERYWHERE,)))
            if selector:
                where, ruling = document.parse(selector, _selector), document.parse(value, _ruling)
                if where and ruling:
                    lines.append(_Line(selector.value.strip(), where, ruling))
            elif document.items(value):
                document.note(value, "expected indented lines such as 'pin: secret'")
    refuse_mistakes(documents)
    return Redaction(lines)
