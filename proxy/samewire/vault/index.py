"""Finds known secrets, and long pieces of them, in a text, at a cost that does not grow with their number.

The text is sampled for six characters at every third position. A secret is indexed by its first three sixes, one of
which any occurrence must hit, and by every fourth six, one of which any piece of 17 characters must hit.
"""

import copy
import re
import sys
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


def _shared(one: str, at: int, other: str, there: int, steps: range) -> int:
    """For how many of the steps from these two positions the texts agree. Nothing is copied: either may be huge."""
    return next((count for count, step in enumerate(steps) if one[at + step] != other[there + step]), len(steps))


def _gives_away(found: Found) -> bool:
    """What a secret shares with ordinary text, such as a host name or a user's id, gives nothing away."""
    piece = found.secret[found.offset : found.offset + found.end - found.start]
    own = piece if UUID.fullmatch(found.secret) else ID.sub("", piece)
    return len(own) >= SHORTEST_PIECE and piece != found.secret and not reads_like_words(own)


def _sampled(text: str) -> memoryview:
    """The six characters at every third position, each as a number. No Python runs for a position."""
    data = text.encode("ascii", "replace")
    count = max((len(data) - _GRAM) // 3 + 1, 0)
    numbers = bytearray(8 * count)
    for at in range(_GRAM):
        numbers[at::8] = data[at::3][:count]
    return memoryview(numbers).cast("Q")


class Index:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self._values: set[str] = set()
        self._openings: set[str] = set()  # of the long values, which are costly to look up
        self._heads: dict[str, frozenset[tuple[int, int]]] = {}  # offset and length: few, even for similar secrets
        self._grams: dict[str, str] = {}
        self._numbers: set[int] = set()  # the same grams, in the form that is quickest to test a text for
        self.quoted = False  # some value has a quote or a line end, which JSON escapes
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
        self.quoted |= '"' in value or "\n" in value
        if len(value) > _ENDS:
            self._openings.add(value[:_ENDS])
        for offset in range(3):
            gram = value[offset : offset + _GRAM]
            self._heads[gram] = self._heads.get(gram, frozenset()) | {(offset, len(value))}
            self._note(gram, value)
        if len(value) > SHORTEST_PIECE:
            last = len(value) - _GRAM + 1
            for offset in (*range(0, min(last, _ENDS), 4), *range(max(last - _ENDS, _ENDS) // 4 * 4, last, 4)):
                self._note(value[offset : offset + _GRAM], value)

    def _note(self, gram: str, value: str) -> None:
        self._grams.setdefault(gram, value)
        self._numbers.add(int.from_bytes(gram.encode("ascii", "replace").ljust(8, b"\0"), sys.byteorder))

    def find(self, text: str) -> Iterator[Found]:
        if len(text) < SHORTEST or not self._values:
            return
        covered = [0, 0]  # for each of the two samplings, so that a long or repetitive secret is compared once
        for window in range(0, len(text), _WINDOW):
            if len(text) > 100 and self._numbers.isdisjoint(_sampled(text[window : window + _WINDOW + 3])):
                continue
            for turn, first in enumerate((window, window + 3)):
                grams = _GRAMS.findall(text, first, first + _WINDOW)
                if self._grams.keys().isdisjoint(grams):
                    continue
                for number, gram in enumerate(grams):
                    if gram not in self._grams:
                        continue
                    position = first + number * _GRAM
                    found = list(self._whole(text, position, gram, covered[turn]))
                    if not found and position + _GRAM > covered[turn]:
                        piece = self._piece(text, position, gram)
                        found = [piece] if _gives_away(piece) else []
                        covered[turn] = piece.end if piece.end - position > _ENDS else covered[turn]
                    covered[turn] = max([covered[turn], *(each.end for each in found)])
                    yield from found

    def _whole(self, text: str, position: int, gram: str, covered: int) -> Iterator[Found]:
        for offset, length in self._heads.get(gram, ()):
            start, end = position - offset, position - offset + length
            if start < 0 or (
                length > _ENDS and not (covered - start < _ENDS and text[start : start + _ENDS] in self._openings)
            ):
                continue
            if (value := text[start:end]) in self._values and len(value) == length:
                beside = text[max(start - 1, 0) : start] + text[end : end + 1]
                if not (value.isdigit() and any(map(str.isalnum, beside))):  # not digits inside a longer number
                    yield Found(start, end, value)

    def _piece(self, text: str, position: int, gram: str) -> Found:
        secret = self._grams[gram]
        if (offset := secret.find(gram, 0, _ENDS + _GRAM)) < 0:
            offset = secret.rindex(gram)
        before = _shared(secret, offset, text, position, range(-1, -1 - min(offset, position), -1))
        after = _shared(secret, offset, text, position, range(min(len(secret) - offset, len(text) - position)))
        return Found(position - before, position + after, secret, offset - before)

    def snapshot(self) -> "Index":
        twin = copy.copy(self)
        twin._values, twin._heads, twin._grams = set(self._values), dict(self._heads), dict(self._grams)
        twin._openings, twin._numbers = set(self._openings), set(self._numbers)
        return twin
