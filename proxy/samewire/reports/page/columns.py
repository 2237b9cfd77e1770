"""Sets the recorded lines beside the candidate's.

This only lays out what the judge has decided: a line that differs is marked as reported if it stands at the place of a
difference, and otherwise as explained. In doubt it is marked as reported.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, groupby, zip_longest
from typing import Literal, NamedTuple

from samewire.events import Event
from samewire.judge.comparison import align
from samewire.model.phrases import cut_alike, plural, shortened, visible
from samewire.model.results import Difference
from samewire.model.shapes import ID_PATTERN
from samewire.model.tags import PATTERN as TAG_PATTERN
from samewire.model.times import TIME_PATTERN
from samewire.reports.page.lines import ANYWHERE_IN_THE_BODY, CUT, MAX_LINES, MAX_LINES_WITH_A_CHANGE, Line, lines_of

MAX_LINE = 2_000  # characters
_CONTEXT = 5  # equal lines that stay round a change, when a body is over its budget
_ROW_COST = 12  # characters of JSON round the text of a row
_VARYING = re.compile(f"{TAG_PATTERN}|{ID_PATTERN}|{TIME_PATTERN}")
_WHOLE_BODY = ("whole body", "whole stream", "asset content")

LinePair = tuple[Line | None, Line | None]


class Row(NamedTuple):
    kind: Literal["equal", "reported", "explained", "note"]
    left: str | None  # None where a side has no such line
    right: str | None = None  # an equal row and a note have their text only once


def one_column(lines: Sequence[Line], budget: int) -> list[Row]:
    return _within([_equal(line) for line in lines], budget)


def two_columns(
    recorded: list[Event], live: list[Event], differences: Sequence[Difference], step: int, budget: int
) -> list[Row]:
    """Aligns the two sides, in at most about `budget` characters."""
    old, new = _side(recorded, differences, step, "removed"), _side(live, differences, step, "added")
    pairs = list(_with_lone_items(old, new))
    # A lost or added item is marked already, so its difference must not mark the other lines at its place.
    lone_at = {line.place for line in (*old, *new) if line.is_lone}
    others = [each for each in differences if step not in each.lone_items or each.place not in lone_at]
    is_reported = _test_for_reported([pair for pair in pairs if _differs(pair)], others)
    rows: list[Row] = []
    firsts: dict[str, int] = {}  # the first reported row at each place
    for pair in pairs:
        line = pair[0] or pair[1] or CUT
        if not _differs(pair):
            rows.append(_equal(line))
        elif line.is_lone or is_reported(pair):
            firsts.setdefault(line.place, len(rows))
            rows.append(Row("reported", *_texts(pair)))
        else:
            rows.append(Row("explained", *_texts(pair)))
    return _within(rows, budget, list(firsts.values()))


def _side(events: list[Event], differences: Sequence[Difference], step: int, change: str) -> list[Line]:
    lone = {key for each in differences if each.change == change for key in each.lone_items.get(step, ())}
    return lines_of(events, lone, MAX_LINES_WITH_A_CHANGE if differences else MAX_LINES)


def size_of(rows: Sequence[Row]) -> int:
    return sum(_ROW_COST + len(row.left or "") + len(row.right or "") for row in rows)


def _differs(pair: LinePair) -> bool:
    old, new = pair
    return not old or not new or old.text != new.text


def _without_ids(text: str) -> str:
    """Returns a text without the ids, tags and times that differ from run to run."""
    return _VARYING.sub("*", text[:MAX_LINE]) + text[MAX_LINE:]


def _with_lone_items(old: list[Line], new: list[Line]) -> Iterator[LinePair]:
    """Aligns all but the items that the judge found on one side only, and puts those back, each beside a gap."""
    olds, news = deque(old), deque(new)
    shared = _aligned(*([line for line in side if not line.is_lone] for side in (old, new)))
    for left, right in chain(shared, [(None, None)]):
        while olds and olds[0].is_lone:
            yield olds.popleft(), None
        while news and news[0].is_lone:
            yield None, news.popleft()
        if left or right:
            yield left and olds.popleft(), right and news.popleft()


def _aligned(old: list[Line], new: list[Line]) -> Iterator[LinePair]:
    """Pairs lines that read alike. Of the rest it pairs those at the same place, and then those next to each other."""
    if old == new:
        yield from zip(old, new, strict=True)
        return
    for olds, news in _blocks(old, new, lambda line: _without_ids(line.text)):
        for same_old, same_new in _blocks(olds, news, lambda line: line.place):
            yield from zip_longest(same_old, same_new)


def _blocks(old: list[Line], new: list[Line], key: Callable[[Line], str]) -> Iterator[tuple[list[Line], list[Line]]]:
    """Splits both sides into runs of lines whose keys are equal, and the runs between those."""
    for _, ours, theirs in align.blocks(list(map(key, old)), list(map(key, new))):
        yield old[ours.start : ours.stop], new[theirs.start : theirs.stop]


def _test_for_reported(changed: list[LinePair], differences: Sequence[Difference]) -> Callable[[LinePair], bool]:
    """Returns a test for whether a pair of lines that differ shows one of the differences."""
    reported_at = _places_with_a_difference({line.place for pair in changed for line in pair if line}, differences)
    if reported_at is None:
        return lambda pair: True
    pairs = [pair for each in differences for pair in each.pairs]
    an_id_or_time_differs = any(_without_ids(pair.recorded) == _without_ids(pair.candidate) for pair in pairs)

    def is_reported(pair: LinePair) -> bool:
        old, new = pair
        if old and new and not an_id_or_time_differs and _without_ids(old.text) == _without_ids(new.text):
            return False
        return any(line.place in reported_at for line in pair if line)

    return is_reported


def _places_with_a_difference(shown: set[str], differences: Sequence[Difference]) -> set[str] | None:
    """Returns those of the `shown` places at which a difference stands, or None if one stands at none of them."""
    found: set[str] = set()
    for reported in {place for each in differences for place in (each.place, *each.effects)}:
        overlapping = {place for place in shown if _overlap(reported, place)}
        if not overlapping:
            return None
        found |= overlapping
    return found


def _overlap(reported: str, shown: str) -> bool:
    """Says that one of two places lies within the other."""
    if reported in _WHOLE_BODY:
        reported = ANYWHERE_IN_THE_BODY
    outer, inner = sorted((reported, shown), key=len)
    return bool(outer) and inner.startswith(outer) and inner[len(outer) : len(outer) + 1] in ("", ".", "[", " ")


def _equal(line: Line) -> Row:
    return Row(
        "note" if line is CUT else "equal", visible(shortened(line.text.removesuffix("\r"), MAX_LINE).expandtabs(4))
    )


def _texts(pair: LinePair) -> list[str | None]:
    """Returns the texts of both lines, shortened and made visible."""
    texts = cut_alike(pair[0].text if pair[0] else "", pair[1].text if pair[1] else "", MAX_LINE)
    return [visible(text) if line else None for line, text in zip(pair, texts, strict=True)]


def _within(rows: list[Row], budget: int, firsts: Sequence[int] = ()) -> list[Row]:
    """Keeps rows within a budget: the first change at each place, the lines round those, and then the other changes."""
    if size_of(rows) <= budget:
        return rows
    changes = [*firsts, *(index for index, row in enumerate(rows) if row.kind == "reported")]
    near = (index for at in changes for index in range(max(at - _CONTEXT, 0), min(at + _CONTEXT + 1, len(rows))))
    wanted: set[int] = set()
    for index in chain(firsts, near if changes else range(len(rows))):
        budget -= 0 if index in wanted else size_of([rows[index]])
        if budget < 0 and wanted:
            break
        wanted.add(index)
    kept: list[Row] = []
    for is_wanted, group in groupby(range(len(rows)), wanted.__contains__):
        run = [rows[index] for index in group]
        what = ", some of them changed" if any(row.kind == "reported" for row in run) else ""
        kept += run if is_wanted else [Row("note", f"{plural(len(run), 'line')}{what}, not on this page")]
    return kept
