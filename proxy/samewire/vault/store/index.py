"""Finds known secrets, and long pieces of them, in a text, at a cost that does not grow with their number.

The search has two stages. First it finds *grams*: eight characters that some secret has. Then it compares the text
round each gram with that secret.

Most secrets are tokens, which have a long run of letters and digits. Ordinary text has few such runs, so only those
are read, and their grams are looked up in a dict, which takes a new token at no cost. The grams of other secrets, such
as passwords, are found by Aho-Corasick automata.
"""

import copy
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick

from samewire.model.lazy import regex
from samewire.model.literals import as_ascii
from samewire.model.shapes import ID, UUID, is_plain_words, reads_like_words
from samewire.vault.looks import Span, runs_in

SHORTEST = 5
SHORTEST_PIECE = 17

_GRAM = 8
# A run is read at every second position, and a secret is indexed at every fifth. They meet within any 17 characters.
_TEXT_STEP, _SECRET_STEP = 2, 5
_ENDS = 192  # of a longer secret, pieces are looked for in this much of each end
_GRAMS_IN_A_GENERATION = 300_000
_MIXED = regex(r"(?=.*[^\W\d_]).*[^A-Za-z ._/:,-]")  # a letter, and a digit or a symbol that words do not have


class Found(NamedTuple):
    """A secret, or a piece of one, in a text."""

    start: int
    end: int
    secret: str
    offset: int = 0  # of a piece, in the secret


def is_searchable(value: str) -> bool:
    """A plain word or a short number is left out: `admin` must not spoil `/admin/users`."""
    if len(value) < _GRAM:
        return len(value) >= SHORTEST and bool(_MIXED.match(value))
    return not (len(value) < 16 and value.isalpha() and is_plain_words(value))


def _bytes_of(text: str) -> bytes:
    """Returns one byte for each character, so that positions stay the same."""
    return text.encode("ascii", "replace")


def _gram_at(data: bytes, position: int) -> int:
    """A gram is kept as a number, because a whole text can be turned into numbers without a loop in Python."""
    return int.from_bytes(data[position : position + _GRAM], sys.byteorder)


def _sampled_grams(text: str) -> memoryview:
    """Returns the grams at every second position: first those at 0, 8, 16 and so on, then at 2, 10, 18, and so on."""
    size = len(text) - len(text) % _GRAM
    data = _bytes_of(text) + b" " * _GRAM
    return memoryview(b"".join([data[first : first + size] for first in range(0, _GRAM, _TEXT_STEP)])).cast("Q")


class _Automata:
    """Finds any of a growing number of grams.

    An automaton cannot take another pattern. So new grams go into a small one, which is quick to build again, and move
    to a larger one only when that is full.
    """

    _CAPACITIES = (32, 512, 8192, sys.maxsize)

    def __init__(self) -> None:
        self._grams: list[frozenset[bytes]] = [frozenset() for _ in self._CAPACITIES]
        self._built: dict[int, BytesAhoCorasick] = {}

    def add(self, grams: Iterable[bytes]) -> None:
        moving = frozenset(grams)
        for level, capacity in enumerate(self._CAPACITIES):
            moving |= self._grams[level]
            self._built.pop(level, None)
            if len(moving) <= capacity:
                self._grams[level] = moving
                return
            self._grams[level] = frozenset()

    def positions(self, text: str) -> list[int]:
        found = []
        data = as_ascii(text)
        for level, grams in enumerate(self._grams):
            if grams:
                if level not in self._built:
                    self._built[level] = BytesAhoCorasick(grams)
                found += [start for _, start, _ in self._built[level].find_matches_as_indexes(data, overlapping=True)]
        return found

    def copy(self) -> "_Automata":
        twin = _Automata()
        twin._grams, twin._built = list(self._grams), dict(self._built)
        return twin


class Index:
    """The known secrets. A whole one is always found, and a piece of one if it is among the most recent."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._openings: set[str] = set()  # of the long values, which are costly to look up
        # For a gram near the start of secrets: its offset in them and their lengths. These are few, even for JWTs.
        self._starts: dict[int, frozenset[tuple[int, int]]] = {}
        # For any gram: the first secret that has it. When the newer dict is full, the older is dropped.
        self._owners: dict[int, str] = {}
        self._older_owners: dict[int, str] = {}
        self._automata = _Automata()
        self.has_quotes = False  # without one, no secret can reach out of a quoted value
        self.shortest = _GRAM  # no value is shorter. The automata have the whole of one that is shorter than a gram

    def __bool__(self) -> bool:
        return bool(self._values)

    def add(self, value: str, *, even_a_word: bool = False) -> None:
        if value in self._values or len(value) < SHORTEST or not (even_a_word or is_searchable(value)):
            return
        self._values.add(value)
        self.has_quotes |= '"' in value or "'" in value
        if len(value) < _GRAM:
            self.shortest = SHORTEST
            self._automata.add([_bytes_of(value)])
            return
        if len(value) > _ENDS:
            self._openings.add(value[:_ENDS])
        data = _bytes_of(value)
        runs = runs_in(value[:_ENDS], SHORTEST_PIECE)
        start_offsets = range(runs[0][0], runs[0][0] + _TEXT_STEP) if runs else range(1)
        for offset in start_offsets:
            gram = _gram_at(data, offset)
            self._starts[gram] = self._starts.get(gram, frozenset()) | {(offset, len(value))}
        piece_offsets = _piece_offsets(len(value))
        if len(self._owners) > _GRAMS_IN_A_GENERATION:
            self._older_owners, self._owners = self._owners, {}
        for offset in piece_offsets:
            self._owners.setdefault(_gram_at(data, offset), value)
        if not runs:
            self._automata.add(data[offset : offset + _GRAM] for offset in (0, *piece_offsets[::2]))

    def find(self, text: str, runs: list[Span] | None = None) -> Iterator[Found]:
        """Yields the secrets and pieces in a text. `runs` saves finding them again."""
        if len(text) < self.shortest or not self._values:
            return
        positions = self._automata.positions(text)
        positions += self._positions_in_runs(text, runs_in(text, SHORTEST_PIECE) if runs is None else runs)
        compared = 0  # up to here; so a long or repetitive secret is compared once
        for position in sorted(set(positions)):
            gram = _gram_at(_bytes_of(text[position : position + _GRAM]), 0)
            wholes = list(self._wholes_at(text, position, gram, compared)) if gram in self._starts else []
            if self.shortest < _GRAM:
                wholes += self._short_values_at(text, position)
            for whole in wholes:
                compared = max(compared, whole.end)
                yield whole
            if position + _GRAM <= compared or not (piece := self._piece_at(text, position, gram)):
                continue
            if _gives_away(piece):
                compared = piece.end
                yield piece
            elif piece.end - position > _ENDS:
                compared = piece.end

    def _positions_in_runs(self, text: str, runs: list[Span]) -> list[int]:
        """Mostly no run has a known gram, which one test of all of them shows."""
        distinct = {text[start:end] for start, end in runs if end - start >= SHORTEST_PIECE}
        if not distinct or not self._known_among(_sampled_grams(" ".join(distinct))):
            return []
        positions_by_run = {run: self._positions_in(run) for run in distinct}
        return [start + position for start, end in runs for position in positions_by_run.get(text[start:end], ())]

    def _known_among(self, grams: memoryview) -> set[int]:
        known: set[int] = set()
        for table in (self._starts, self._owners, self._older_owners):
            if table and not table.keys().isdisjoint(grams):
                known |= table.keys() & grams
        return known

    def _positions_in(self, run: str) -> list[int]:
        grams = _sampled_grams(run)
        known = self._known_among(grams)
        if not known:
            return []
        found = [divmod(number, len(run) // _GRAM) for number, gram in enumerate(grams) if gram in known]
        return [series * _TEXT_STEP + number * _GRAM for series, number in found]

    def _wholes_at(self, text: str, position: int, gram: int, compared: int) -> Iterator[Found]:
        for offset, length in self._starts[gram]:
            start = position - offset
            end = start + length
            if start < 0 or end > len(text):
                continue
            if length > _ENDS and (compared - start >= _ENDS or text[start : start + _ENDS] not in self._openings):
                continue
            value = text[start:end]
            if value in self._values and not _is_inside_a_longer_number(text, start, end):
                yield Found(start, end, value)

    def _short_values_at(self, text: str, start: int) -> Iterator[Found]:
        """A short secret counts only as a word of its own, since longer texts can hold it by chance."""
        for end in range(start + SHORTEST, min(start + _GRAM, len(text) + 1)):
            if text[start:end] in self._values and not any(map(str.isalnum, _beside(text, start, end))):
                yield Found(start, end, text[start:end])

    def _piece_at(self, text: str, position: int, gram: int) -> Found | None:
        """Returns as much of the text round a gram as agrees with the secret that has it."""
        secret = self._owners.get(gram) or self._older_owners.get(gram)
        if not secret:
            return None
        characters = text[position : position + _GRAM]
        offset = secret.find(characters, 0, _ENDS + _GRAM)
        if offset < 0:
            offset = secret.rfind(characters)
        if offset < 0:
            return None  # the two differ in a character that is not ASCII
        before = after = 0
        while before < min(offset, position) and secret[offset - before - 1] == text[position - before - 1]:
            before += 1
        most = min(len(secret) - offset, len(text) - position)
        while after < most and secret[offset + after] == text[position + after]:
            after += 1
        return Found(position - before, position + after, secret, offset - before)

    def copy(self) -> "Index":
        twin = copy.copy(self)
        twin._values, twin._openings, twin._starts = set(self._values), set(self._openings), dict(self._starts)
        twin._owners, twin._automata = dict(self._owners), self._automata.copy()
        return twin


def _piece_offsets(length: int) -> list[int]:
    """Returns the offsets of the grams by which pieces of a secret are found."""
    if length <= SHORTEST_PIECE:
        return []
    offsets = range(0, length - _GRAM + 1, _SECRET_STEP)
    count = _ENDS // _SECRET_STEP + 1
    return [*offsets[:count], *offsets[count:][-count:]]


def _is_inside_a_longer_number(text: str, start: int, end: int) -> bool:
    return text[start:end].isdigit() and any(map(str.isalnum, _beside(text, start, end)))


def _beside(text: str, start: int, end: int) -> str:
    return text[max(start - 1, 0) : start] + text[end : end + 1]


def _gives_away(piece: Found) -> bool:
    """What a secret shares with ordinary text, such as a host name or a user's id, gives nothing away."""
    text = piece.secret[piece.offset : piece.offset + piece.end - piece.start]
    if len(text) < SHORTEST_PIECE or text == piece.secret:
        return False
    own = text if UUID.fullmatch(piece.secret) else ID.sub("", text)
    return len(own) >= SHORTEST_PIECE and not reads_like_words(own)
