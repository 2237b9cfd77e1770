"""Compares long texts passage by passage: HTML by its tags, and other text by its lines.

So a change to a shared template reads the same in every page that shows it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from samewire.bodies.pages import Page, Piece, key_of
from samewire.bodies.values import ABSENT, Tree
from samewire.judge.comparison.align import Block, blocks
from samewire.judge.comparison.fingerprints import Fingerprints
from samewire.judge.comparison.mismatch import Mismatch
from samewire.model.places import Place

if TYPE_CHECKING:
    from samewire.judge.comparison.trees import Comparer


def compare_lines(comparer: Comparer, place: Place, old: str, new: str) -> list[Mismatch]:
    ours, theirs = old.split("\n"), new.split("\n")
    found = []
    for _, left, right in _blocks_of_texts(comparer, ours, theirs):
        if len(left) != len(right):
            found += comparer.part(place, _joined(ours, left), _joined(theirs, right))
            continue
        for a, b in zip(left, right, strict=True):
            if (comparer.visits_equal or ours[a] != theirs[b]) and not comparer.scalar(place, ours[a], theirs[b]):
                found += comparer.part(place, ours[a], theirs[b])
    return found


def _joined(lines: list[str], span: range) -> Tree:
    return "\n".join(lines[span.start : span.stop]) if span else ABSENT


def _blocks_of_texts(comparer: Comparer, old: list[str], new: list[str]) -> Iterator[Block]:
    prints = Fingerprints(comparer.context, comparer.bindings)
    return blocks(
        [prints.of_text(text, recorded=True) for text in old], [prints.of_text(text, recorded=False) for text in new]
    )


def compare_pages(comparer: Comparer, place: Place, old: Page, new: Page) -> list[Mismatch]:
    found = []
    for paired, left, right in _paired_pieces(comparer, old, new):
        if not paired:
            found += comparer.part(place, _source(old, left), _source(new, right))
            continue
        for a, b in zip(left, right, strict=True):
            if comparer.visits_equal or old[a] != new[b]:
                found += _compare_pieces(comparer, place, old[a], new[b])
    return found


def _source(page: Page, span: range) -> Tree:
    return "".join(map(str, page[span.start : span.stop])) or ABSENT


def _paired_pieces(comparer: Comparer, old: Page, new: Page) -> Iterator[Block]:
    """Pairs whole tags and texts first, and then what is left by the names of its tags."""
    if [piece.tag for piece in old] == [piece.tag for piece in new]:
        yield Block(True, range(len(old)), range(len(new)))
        return
    for block in _blocks_of_texts(comparer, list(map(str, old)), list(map(str, new))):
        equal, left, right = block
        if equal or not left or not right:
            yield block
            continue
        for paired, ours, theirs in blocks([old[a].tag for a in left], [new[b].tag for b in right]):
            yield Block(paired, left[ours.start : ours.stop], right[theirs.start : theirs.stop])


def _compare_pieces(comparer: Comparer, place: Place, old: Piece, new: Piece) -> list[Mismatch]:
    place += old.place
    found = []
    if not old.tag:
        found += comparer.values(place, old.text, new.text)
    for name in old.attributes | new.attributes:
        values = old.attributes.get(name, ABSENT), new.attributes.get(name, ABSENT)
        found += comparer.values((*place, key_of(old.tag, name, old.text)), *values)
    if not found and not old.is_laid_out_like(new):
        found += comparer.forgivable(place, old.source(), new.source())
    return found
