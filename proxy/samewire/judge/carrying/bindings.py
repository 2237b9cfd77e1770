"""Which live value stands for which recorded one.

Only a target's own `Bindings` last. Whoever compares or rewrites works on a `Proposal`, which sees all that its base
knows and keeps what it learns to itself. A proposal is then adopted or dropped, so nothing is ever undone.
"""

import re
from collections.abc import Iterator
from typing import Any, Generic, NamedTuple, Self, TypeVar

import msgspec

from samewire.judge.carrying.clock import ClockOffset
from samewire.judge.explanation import Explanation
from samewire.judge.values import longest_run
from samewire.model.lazy import regex
from samewire.model.places import Place
from samewire.model.tags import is_keyed
from samewire.rules.limits import Item
from samewire.rules.verbs import Verb

SHORTEST_SEARCHED = 6  # a shorter value is not looked for inside a longer text
ESCAPE = r"\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrt])|%[0-9A-F]{2}"  # in a script, a value may begin right after one
_POSSIBLE_START = regex(rf"(?:(?<![A-Za-z0-9])|{ESCAPE})(?=(.{{{SHORTEST_SEARCHED}}}))", re.S)
_AFTER_KIND = "\0"

K = TypeVar("K")
V = TypeVar("V")


def small_id_key(kind: str, value: str) -> str:
    """Returns the key under which a small id is bound. It holds the kind, since order 7 is not user 7."""
    return f"{kind}{_AFTER_KIND}{value}"


def is_small_id(key: str) -> bool:
    return _AFTER_KIND in key


def without_kind(key: str) -> str:
    return key.rpartition(_AFTER_KIND)[2]


class Table(msgspec.Struct, Generic[K, V], eq=False):
    """A dictionary on top of another. It reads through to its base, and writes only to itself."""

    base: "Table[K, V] | None" = None
    own: dict[K, V] = {}

    def get(self, key: K) -> V | None:
        if key in self.own:
            return self.own[key]
        return None if self.base is None else self.base.get(key)

    def __contains__(self, key: K) -> bool:
        return key in self.own or (self.base is not None and key in self.base)

    def __setitem__(self, key: K, value: V) -> None:
        self.own[key] = value

    def __bool__(self) -> bool:
        return bool(self.own) or bool(self.base)


class _Tables:
    """Tables that belong together. A subclass declares them as annotations, and each lies on top of its base's."""

    def __init__(self, base: Self | None) -> None:
        below = vars(base) if base else dict.fromkeys(type(self).__annotations__)
        self.__dict__ = {name: Table(table) for name, table in below.items()}


class IdBindings(_Tables):
    """Ids, secrets and cursors. Two values bind only if both are new, so these are one to one."""

    live: Table[str, str]  # by recorded value
    recorded: Table[str, str]  # by live value
    # The values that every run of the old build gave. Each stands only for itself.
    stored: Table[str, bool]
    # The same for ids with no pattern, each by its `longest_run`: those that both sides have shown.
    steady_runs: Table[str, bool]
    # Each label and place at which a cursor stood that a request then used.
    cursor_places: Table[tuple[str, Place], bool]

    def pair(self, old: str, new: str) -> bool:
        """Says whether two values are bound to each other. They become so if both are new."""
        if (live := self.live.get(old)) is not None:
            return live == new
        if new in self.recorded or (old != new and (old in self.stored or new in self.stored)):
            return False
        self.live[old] = new
        self.recorded[new] = old
        return True

    def live_small_id(self, kind: str, recorded: str) -> str | None:
        """Returns, say, `12` if the recorded order 7 is the candidate's order 12."""
        key = self.live.get(small_id_key(kind, recorded))
        return None if key is None else without_kind(key)


class SearchedValues(_Tables):
    """The recorded values that are looked for inside longer text, because no pattern finds them: `aK3x9Zq1`, say."""

    values: Table[str, bool]
    lengths: Table[str, frozenset[int]]  # by the first characters of a value
    # The live text of each time or ETag among them, which a later request sends back.
    echoes: Table[str, str]
    queries: Table[str, dict[str, str]]  # by an asset's recorded query, such as `?v=1a2b`: the live one of each path

    def add(self, value: str) -> None:
        if len(value) >= SHORTEST_SEARCHED:
            start = value[:SHORTEST_SEARCHED]
            self.lengths[start] = (self.lengths.get(start) or frozenset()) | {len(value)}
        self.values[value] = True

    def spans_in(self, text: str) -> Iterator[tuple[int, int]]:
        """Yields where the values stand in a text. Of two that begin at one point, the longer wins."""
        if not self.lengths:
            return
        reached = 0
        for found in _POSSIBLE_START.finditer(text):
            start = found.end()
            if start < reached:
                continue
            for length in sorted(self.lengths.get(found[1]) or (), reverse=True):
                end = start + length
                if end <= len(text) and not text[end : end + 1].isalnum() and text[start:end] in self.values:
                    reached = end
                    yield start, end
                    break


class Issue(NamedTuple):
    """When the daemon issued a secret."""

    exchange: int
    request: int  # a hash of the request that asked for it
    offset: ClockOffset


class Renewals(_Tables):
    """What tells whether a renewed token may equal the one before it, as two that are minted in one second can."""

    issues: Table[str, Issue]  # by the id of a recorded secret
    # Each recorded and live secret that are bound for that reason, and so not one to one.
    coinciding: Table[tuple[str, str], bool]


class ETagBindings(_Tables):
    live: Table[str, str]  # by recorded ETag
    recorded: Table[tuple[str, str], str]  # by path and live ETag
    served: Table[tuple[str, str], str]  # the live ETag or date of a file, by its URL and the recorded one


class TimeBindings(_Tables):
    """The times that have been compared, for the relations between them. A number is in seconds since 1970."""

    live: Table[float, float]  # by recorded time, of those with milliseconds
    recorded: Table[float, float]  # the same by live time
    bodies: Table[int, float]  # when a body with a write's stamp was first recorded, by its hash
    # By a label and a place: the fraction of the first time there if it lost digits, or -1 once a time has kept them.
    lost_digits: Table[tuple[str, Place], float]
    # What the exchanges before and after an edit showed: each live value with its place, each recorded one with none.
    around_edits: Table[tuple[int, Place, str], bool]
    chosen: Table[float, bool]  # by a client, and so sent unchanged
    # The recorded and the live text of each time that is far from now, and moved with the clock.
    moved: Table[tuple[str, str], bool]
    # The offset of the step that first showed a time, by a unit such as 60 s and the time in whole such units.
    first_shown: Table[tuple[int, float], ClockOffset]
    # The `earliest` and the `latest` recorded time from before the first step, each with its live time.
    start_up: Table[str, tuple[float, float]]
    # The last live time that was too `late` for its write, or too `early`, after when that write was recorded.
    stray_stamps: Table[str, tuple[float, float]]


class BindingSummary(NamedTuple):
    """Which values a target gave as they were recorded, and which it drew anew."""

    same_ids: frozenset[str]
    same_small_ids: frozenset[str]  # each as its `small_id_key`
    same_secrets: frozenset[str]  # the ids of their tags, which mean nothing to a run with another key
    steady_runs: frozenset[str]  # the `longest_run` of each id with no pattern that was the same
    fresh_runs: frozenset[str]  # and of each that was not
    moved_etags: frozenset[tuple[str, str]]  # the recorded one and the live one
    moved_times: frozenset[tuple[str, str]]  # likewise, of the times that are far from now


class Bindings:
    def __init__(self, base: "Bindings | None" = None) -> None:
        self.ids: IdBindings = IdBindings(base.ids if base else None)
        self.searched: SearchedValues = SearchedValues(base.searched if base else None)
        self.renewals: Renewals = Renewals(base.renewals if base else None)
        self.etags: ETagBindings = ETagBindings(base.etags if base else None)
        self.times: TimeBindings = TimeBindings(base.times if base else None)
        # How often a verb with a limit has forgiven something, by the verb, the step and the list item.
        self.uses: Table[tuple[Verb, int, Item], int] = Table(base.uses if base else None)
        parts = self.ids, self.searched, self.renewals, self.etags, self.times
        self.tables: list[Table[Any, Any]] = [table for part in parts for table in vars(part).values()]
        self.tables.append(self.uses)

    def propose(self) -> "Proposal":
        return Proposal(self)

    def adopt(self, proposal: "Proposal") -> None:
        for table, proposed in zip(self.tables, proposal.tables, strict=True):
            if proposed.own:
                table.own.update(proposed.own)

    def with_live_values(self, text: str) -> str:
        """Returns a recorded text with the live id in place of each searched one: `/a/aK3x9Zq1` as `/a/Pm7vT2c8`."""
        pieces, position = [], 0
        for start, end in self.searched.spans_in(text):
            recorded = text[start:end]
            pieces += [text[position:start], self.ids.live.get(recorded) or recorded]
            position = end
        return "".join([*pieces, text[position:]])

    def summary(self) -> BindingSummary:
        same = frozenset(recorded for recorded, live in self.ids.live.own.items() if recorded == live)
        small_ids, secrets = frozenset(filter(is_small_id, same)), frozenset(filter(is_keyed, same))
        return BindingSummary(
            same_ids=same - small_ids - secrets,
            same_small_ids=small_ids,
            same_secrets=secrets,
            steady_runs=frozenset(self.ids.steady_runs.own),
            fresh_runs=frozenset(map(longest_run, self.searched.values.own)),
            moved_etags=frozenset(pair for pair in self.etags.live.own.items() if pair[0] != pair[1]),
            moved_times=frozenset(self.times.moved.own),
        )


class Proposal(Bindings):
    """What one comparison or one rewriting would add to the bindings, and what it explained with them."""

    def __init__(self, base: Bindings) -> None:
        super().__init__(base)
        self.explanations: list[Explanation] = []
        self.new_ids: list[tuple[Place, bool]] = []  # where a UUID was first shown, and whether both sides had the same

    @property
    def is_empty(self) -> bool:
        return not self.explanations and not any(table.own for table in self.tables)

    def adopt(self, proposal: "Proposal") -> None:
        super().adopt(proposal)
        self.explanations += proposal.explanations
        self.new_ids += proposal.new_ids

    def changed_runs(self) -> set[str]:
        """Returns the `longest_run` of each recorded id with no pattern that this binds to another value."""
        changed = (recorded for recorded, live in self.ids.live.own.items() if recorded != live)
        return {longest_run(without_kind(key)) for key in changed if is_small_id(key) or key in self.searched.values}
