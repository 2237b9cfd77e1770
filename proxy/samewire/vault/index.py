"""Finds known secrets, and long pieces of them, in a text, at a cost that does not grow with their number.

The text is sampled for six characters at every third position. A secret is indexed by its first three sixes, one of
which any occurrence must hit, and by every fourth six, one of which any piece of 17 characters must hit.
"""

import copy
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from samewire.model.shapes import ID, UUID, is_plain_words, reads_like_words

SHORTEST = 8
SHORTEST_PIECE = 17
_GRAM = 6
_ENDS = 192  # of a longer secret, pieces are looked for from this much of each end
_MAX_GRAMS = 600_000
_GRAMS = re.compile(rf".{{{_GRAM}}}", re.S)
_WINDOW = _GRAM << 14


class Found(NamedTuple):
    start: int
    end: int
    secret: str
    offset: int = 0  # of a piece, in the secret


def _shared(one: str, other: str) -> int:
    """How many characters the two begin with in common."""
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


class Index:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self._values: set[str] = set()
        self._heads: dict[str, frozenset[tuple[int, int]]] = {}  # offset and length: few, even for similar secrets
        self._grams: dict[str, str] = {}
        self.spaced = False  # some value has a space, which a form spells `+`
        for value in values:
            self.add(value)

    def __bool__(self) -> bool:
        return bool(self._values)

    @property
    def full(self) -> bool:
        return len(self._grams) > _MAX_GRAMS

    def add(self, value: str) -> None:
        """A short secret or a plain word is left out: `admin` must not spoil `/admin/users`."""
        if len(value) < SHORTEST or (len(value) < 16 and value.isalpha() and is_plain_words(value)):
            return
        self._values.add(value)
        self.spaced |= " " in value
        for offset in range(3):
            gram = value[offset : offset + _GRAM]
            self._heads[gram] = self._heads.get(gram, frozenset()) | {(offset, len(value))}
            self._grams.setdefault(gram, value)
        if len(value) > SHORTEST_PIECE:
            last = len(value) - _GRAM + 1
            for offset in (*range(0, min(last, _ENDS), 4), *range(max(last - _ENDS, _ENDS) // 4 * 4, last, 4)):
                self._grams.setdefault(value[offset : offset + _GRAM], value)

    def find(self, text: str) -> Iterator[Found]:
        if len(text) < SHORTEST or not self._values:
            return
        for window in range(0, len(text), _WINDOW):
            for first in (window, window + 3):
                grams = _GRAMS.findall(text, first, first + _WINDOW)
                if self._grams.keys().isdisjoint(grams):
                    continue
                covered = 0
                for number, gram in enumerate(grams):
                    position = first + number * _GRAM
                    if gram in self._grams:
                        for found in self._around(text, position, gram, pieces=position + _GRAM > covered):
                            covered = max(covered, found.end)
                            yield found

    def _around(self, text: str, position: int, gram: str, pieces: bool) -> Iterator[Found]:
        for offset, length in self._heads.get(gram, ()):
            start, end = position - offset, position - offset + length
            if start >= 0 and (value := text[start:end]) in self._values and len(value) == length:
                beside = text[max(start - 1, 0) : start] + text[end : end + 1]
                if not (value.isdigit() and any(map(str.isalnum, beside))):  # not digits inside a longer number
                    pieces = False
                    yield Found(start, end, value)
        if pieces:
            secret = self._grams[gram]
            offset = secret.index(gram)
            before = _shared(secret[:offset][::-1], text[max(position - offset, 0) : position][::-1])
            after = _shared(secret[offset:], text[position : position + len(secret) - offset])
            piece = secret[offset - before : offset + after]
            # What a secret shares with ordinary text, such as a host name or a user's id, gives nothing away.
            own = piece if UUID.fullmatch(secret) else ID.sub("", piece)
            if len(own) >= SHORTEST_PIECE and piece != secret and not reads_like_words(own):
                yield Found(position - before, position + after, secret, offset - before)

    def snapshot(self) -> "Index":
        twin = copy.copy(self)
        twin._values, twin._heads, twin._grams = set(self._values), dict(self._heads), dict(self._grams)
        return twin
