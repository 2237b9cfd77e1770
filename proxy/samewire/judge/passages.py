"""Long texts, compared passage by passage: HTML by its tags, other text by its lines.

So a change to a shared template reads the same in every page that shows it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from samewire.bodies.markup import Page, Piece, key_of
from samewire.bodies.values import ABSENT
from samewire.judge.align import blocks
from samewire.judge.mismatch import Mismatch
from samewire.model.places import Place

if TYPE_CHECKING:
    from samewire.judge.compare import Comparison


def lines(comparison: Comparison, place: Place, old: str, new: str) -> list[Mismatch]:
    ours, theirs = old.split("\n"), new.split("\n")
    keys = (
        [comparison.prints.text(line, True) for line in ours],
        [comparison.prints.text(line, False) for line in theirs],
    )
    found = []
    for _, left, right in blocks(*keys):
        if len(left) != len(right):
            passage = (
                "\n".join(side[span.start : span.stop]) if span else ABSENT
                for side, span in ((ours, left), (theirs, right))
            )
            found += comparison.part(place, *passage)
            continue
        for a, b in zip(left, right, strict=True):
            if (comparison.thorough or ours[a] != theirs[b]) and not comparison.scalar(place, ours[a], theirs[b]):
                found += comparison.part(place, ours[a], theirs[b])
    return found


def pages(comparison: Comparison, place: Place, old: Page, new: Page) -> list[Mismatch]:
    found = []
    for paired, left, right in _aligned(comparison, old, new):
        if paired:
            for a, b in zip(left, right, strict=True):
                found += _pieces(comparison, place, old[a], new[b])
        else:
            passage = (
                "".join(map(str, side[span.start : span.stop])) or ABSENT for side, span in ((old, left), (new, right))
            )
            found += comparison.part(place, *passage)
    return found


def _aligned(comparison: Comparison, old: Page, new: Page) -> Iterator[tuple[bool, range, range]]:
    """First by whole tags and texts, then what is left by the tags' names."""
    if [piece.tag for piece in old] == [piece.tag for piece in new]:
        yield True, range(len(old)), range(len(new))
        return
    ours = [comparison.prints.text(str(piece), True) for piece in old]
    theirs = [comparison.prints.text(str(piece), False) for piece in new]
    for equal, left, right in blocks(ours, theirs):
        if equal:
            yield True, left, right
            continue
        for paired, inner_left, inner_right in blocks([old[a].tag for a in left], [new[b].tag for b in right]):
            yield paired, left[inner_left.start : inner_left.stop], right[inner_right.start : inner_right.stop]


def _pieces(comparison: Comparison, place: Place, old: Piece, new: Piece) -> list[Mismatch]:
    if not comparison.thorough and old == new:
        return []
    if not old.tag:
        return comparison.values(place + old.place, old.text, new.text)
    found = []
    for name in old.attributes | new.attributes:
        values = old.attributes.get(name, ABSENT), new.attributes.get(name, ABSENT)
        found += comparison.values((*place, *old.place, key_of(old.tag, name, old.text)), *values)
    return found
