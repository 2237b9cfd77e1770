"""Sets the recorded lines beside the candidate's.

This only lays out what the judge has decided: a line that differs is marked as reported if it stands at the place of a
difference, and otherwise as explained. In doubt it is marked as reported.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from rapidfuzz.distance import Indel

from samewire.model.phrases import cut_alike, plural, shortened, visible
from samewire.model.results import Difference
from samewire.model.shapes import ID_PATTERN
from samewire.model.tags import PATTERN as TAG_PATTERN
from samewire.model.times import TIME_PATTERN
from samewire.reports.page.lines import ANYWHERE_IN_THE_BODY, Line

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


def two_columns(old: list[Line], new: list[Line], differences: Sequence[Difference], budget: int) -> list[Row]:
    """Aligns the two sides, in at most about `budget` characters."""
    pairs = list(_aligned(old, new))
    is_reported = _test_for_reported([pair for pair in pairs if _differs(pair)], differences)
    rows = []
    for pair in pairs:
        if _differs(pair):
            rows.append(Row("reported" if is_reported(pair) else "explained", *_texts(pair)))
        elif pair[0]:
            rows.append(_equal(pair[0]))
    return _within(rows, budget)


def size_of(rows: Sequence[Row]) -> int:
    return sum(_ROW_COST + len(row.left or "") + len(row.right or "") for row in rows)


def _differs(pair: LinePair) -> bool:
    old, new = pair
    return not old or not new or old.text != new.text


def _without_ids(text: str) -> str:
    """Returns a text without the ids, tags and times that differ from run to run."""
    return _VARYING.sub("*", text[:MAX_LINE]) + text[MAX_LINE:]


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
    numbers: dict[str, int] = {}
    keys = [[numbers.setdefault(key(line), len(numbers)) for line in side] for side in (old, new)]
    old_end = new_end = 0
    for old_start, new_start, size in Indel.opcodes(*keys).as_matching_blocks():
        yield old[old_end:old_start], new[new_end:new_start]
        old_end, new_end = old_start + size, new_start + size
        yield old[old_start:old_end], new[new_start:new_end]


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
    return Row("equal", visible(shortened(line.text.removesuffix("\r"), MAX_LINE).expandtabs(4)))


def _texts(pair: LinePair) -> list[str | None]:
    """Returns the texts of both lines, shortened and made visible."""
    texts = cut_alike(pair[0].text if pair[0] else "", pair[1].text if pair[1] else "", MAX_LINE)
    return [visible(text) if line else None for line, text in zip(pair, texts, strict=True)]


def _within(rows: list[Row], budget: int) -> list[Row]:
    """Keeps rows within a budget. Those that are far from a reported change go first, and then the last ones."""
    if size_of(rows) > budget and any(row.kind == "reported" for row in rows):
        rows = _near_changes(rows)
    spent = 0
    for index, row in enumerate(rows):
        spent += size_of([row])
        if spent > budget:
            return [*rows[:index], Row("note", "the rest is not on this page")]
    return rows


def _near_changes(rows: list[Row]) -> list[Row]:
    changes = [index for index, row in enumerate(rows) if row.kind == "reported"]
    near = {index for change in changes for index in range(change - _CONTEXT, change + _CONTEXT + 1)}
    kept, left_out = [], 0
    for index, row in enumerate([*rows, None]):
        if row and index not in near:
            left_out += 1
            continue
        if left_out:
            kept.append(Row("note", f"{plural(left_out, 'line')} with no difference, not on this page"))
            left_out = 0
        if row:
            kept.append(row)
    return kept
