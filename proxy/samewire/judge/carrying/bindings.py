"""Which live value stands for which recorded one.

Only a target's own `Bindings` last. Whoever compares or rewrites works on a `Proposal`, which sees all that its base
knows and keeps what it learns to itself. A proposal is then adopted or dropped, so nothing is ever undone.
"""

import re
from collections.abc import Iterator
from typing import Any, Generic, NamedTuple, TypeVar

from samewire.judge.carrying.clock import ClockOffset
from samewire.judge.explanation import Explanation
from samewire.model.lazy import regex
from samewire.model.places import Place

SHORTEST_WORD = 6  # a shorter value is not looked for inside a longer text
_WORD_START = regex(rf"(?<![A-Za-z0-9])(?=(.{{{SHORTEST_WORD}}}))", re.S)

K = TypeVar("K")
V = TypeVar("V")


class Table(Generic[K, V]):
    """A dictionary on top of another. It reads through to its base, and writes only to itself."""

    __slots__ = ("_base", "own")

    def __init__(self, base: "Table[K, V] | None") -> None:
        self._base = base
        self.own: dict[K, V] = {}

    def get(self, key: K) -> V | None:
        table: Table[K, V] | None = self
        while table is not None:
            if key in table.own:
                return table.own[key]
            table = table._base
        return None

    def __contains__(self, key: K) -> bool:
        return key in self.own or (self._base is not None and key in self._base)

    def __setitem__(self, key: K, value: V) -> None:
        self.own[key] = value

    def __bool__(self) -> bool:
        return bool(self.own) or bool(self._base)


class Issue(NamedTuple):
    """When the daemon issued a secret."""

    exchange: int
    request: int  # a hash of the request that asked for it
    offset: ClockOffset


class _TableField(Generic[K, V]):
    """Declares one of the tables of `Bindings`. It is made at its first use, since most proposals use only a few."""

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, bindings: "Bindings", _: type) -> Table[K, V]:
        table: Table[K, V] = Table(getattr(bindings.base, self._name) if bindings.base else None)
        bindings.tables[self._name] = bindings.__dict__[self._name] = table  # from now on, that hides this field
        return table


class Bindings:
    # Ids, secrets and cursors. Two values bind only if both are new, so these are one to one.
    live = _TableField[str, str]()
    recorded = _TableField[str, str]()
    stored = _TableField[str, bool]()  # values that every old run gave, which stand only for themselves
    # The recorded words to look for inside longer text, and their lengths by how they begin.
    words = _TableField[str, bool]()
    word_lengths = _TableField[str, frozenset[int]]()
    steady_runs = _TableField[str, bool]()  # of ids that requests use, and that both sides have shown
    # Times and ETags that a later request sends back. Several may stand for one.
    echoes = _TableField[str, str]()
    live_etags = _TableField[str, str]()
    recorded_etags = _TableField[tuple[str, str], str]()  # by path and live ETag
    issues = _TableField[str, Issue]()  # by the id of a recorded secret
    coinciding = _TableField[tuple[str, str], bool]()  # secrets that are bound, but not one to one
    cursor_places = _TableField[tuple[str, Place], bool]()  # where a cursor stood that a request used
    # The earliest and the latest time from before the first step, each with its live time.
    start_up = _TableField[str, tuple[float, float]]()
    # The last stamp that was too late for its write (True), and too early: that write's recorded time, and the stamp.
    stray_stamps = _TableField[bool, tuple[float, float]]()
    # The offset of the step that first showed a time, by the unit that it is cut to and its count of those.
    first_shown = _TableField[tuple[int, float], ClockOffset]()
    # The recorded and the live text of each time that is far from now, and moved with the clock
    moved_times = _TableField[tuple[str, str], bool]()
    # All by seconds since 1970:
    chosen_times = _TableField[float, bool]()  # times that a client chose, which are sent unchanged
    live_times = _TableField[float, float]()
    recorded_times = _TableField[float, float]()

    def __init__(self, base: "Bindings | None" = None) -> None:
        self.base = base
        self.tables: dict[str, Table[Any, Any]] = {}  # those that have been used, by name

    def propose(self) -> "Proposal":
        return Proposal(self)

    def adopt(self, proposal: "Proposal") -> None:
        for name, proposed in proposal.tables.items():
            if proposed.own:
                getattr(self, name).own.update(proposed.own)

    def words_in(self, text: str) -> Iterator[tuple[int, int]]:
        """Yields the spans of the known words in a text. Of two that begin at one point, the longer wins."""
        if not self.word_lengths:
            return
        reached = 0
        for found in _WORD_START.finditer(text):
            start = found.start()
            if start < reached:
                continue
            for length in sorted(self.word_lengths.get(found[1]) or (), reverse=True):
                end = start + length
                if end <= len(text) and not text[end : end + 1].isalnum() and text[start:end] in self.words:
                    reached = end
                    yield start, end
                    break

    def with_live_values(self, text: str) -> str:
        """Returns a recorded text as the candidate would write it, as far as known words go."""
        pieces, position = [], 0
        for start, end in self.words_in(text):
            word = text[start:end]
            pieces += [text[position:start], self.live.get(word) or word]
            position = end
        return "".join([*pieces, text[position:]])


class Proposal(Bindings):
    """What one comparison or one rewriting would add to the bindings, and what it explained with them."""

    def __init__(self, base: Bindings) -> None:
        super().__init__(base)
        self.explanations: list[Explanation] = []
        self.new_ids: list[tuple[Place, bool]] = []  # where a UUID was first shown, and whether both sides had the same

    @property
    def is_empty(self) -> bool:
        return not self.explanations and not any(table.own for table in self.tables.values())

    def adopt(self, proposal: "Proposal") -> None:
        super().adopt(proposal)
        self.explanations += proposal.explanations
        self.new_ids += proposal.new_ids

    def pair(self, old: str, new: str) -> bool:
        """Says whether two values are bound to each other. They become so if both are new."""
        if (live := self.live.get(old)) is not None:
            return live == new
        if new in self.recorded or (old != new and (old in self.stored or new in self.stored)):
            return False
        self.live[old] = new
        self.recorded[new] = old
        return True

    def look_for(self, word: str) -> None:
        """Makes a word findable inside longer text."""
        if len(word) >= SHORTEST_WORD:
            start = word[:SHORTEST_WORD]
            self.word_lengths[start] = (self.word_lengths.get(start) or frozenset()) | {len(word)}
            self.words[word] = True
