"""Pairs the items of two sequences, so that one inserted item is one difference. Items are known only by their keys.

Where the best pairing would cost too much, items pair by position. That can lengthen a report, but forgives nothing.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

Pair = tuple[int | None, int | None]  # an index on each side; None for an item that only the other side has
Likeness = Callable[[int, int], float]  # from 0 for two items that share nothing, to 1 or more for the same item
Keys = Sequence[Hashable]

_MAX_TRIES = 10_000  # pairs of leftover items whose likeness is worked out
_MAX_FITS = 16  # items with one key that are tried for a fit, in a long sequence
_RELATED = 0.3  # the least likeness of a changed item to what it was
_BETTER = 0.2  # how much more likeness another order must gain
_MAX_CELLS_KEPT = 4 * 10**8  # the product of the two lengths; the exact method keeps a bit for each
_MAX_CELLS = 10**11


class Block(NamedTuple):
    equal: bool
    old: range
    new: range


def blocks(old: Keys, new: Keys) -> Iterator[Block]:
    """Yields the stretches that are equal, and between them those that are not."""
    from rapidfuzz.distance import Indel, Levenshtein  # only a replay with differences pays for the import

    numbers: dict[Hashable, int] = {}  # the library would take two keys with one hash for equal
    ours, theirs = ([numbers.setdefault(key, len(numbers)) for key in side] for side in (old, new))
    a = b = 0
    if len(old) * len(new) <= _MAX_CELLS:
        method = Indel if len(old) * len(new) <= _MAX_CELLS_KEPT else Levenshtein
        for match in method.editops(ours, theirs).as_matching_blocks():
            if match.size:
                if (a, b) != (match.a, match.b):
                    yield Block(False, range(a, match.a), range(b, match.b))
                a, b = match.a + match.size, match.b + match.size
                yield Block(True, range(match.a, a), range(match.b, b))
    if (a, b) != (len(old), len(new)):
        yield Block(False, range(a, len(old)), range(b, len(new)))


def in_order(old: Keys, new: Keys, likeness: Likeness) -> list[Pair]:
    """Pairs items without changing their order."""
    pairs: list[Pair] = []
    for _, ours, theirs in blocks(old, new):
        if len(ours) == len(theirs) or len(ours) * len(theirs) > _MAX_TRIES:
            pairs += zip_longest(ours, theirs)
        elif len(ours) < len(theirs):
            pairs += _fewer_among_more(ours, theirs, likeness)
        else:
            pairs += [(a, b) for b, a in _fewer_among_more(theirs, ours, lambda b, a: likeness(a, b))]
    return pairs


def _fewer_among_more(fewer: range, more: range, likeness: Likeness) -> list[Pair]:
    """Gives each item the likest of those after the last one that was taken."""
    pairs: list[Pair] = []
    for item in fewer:
        scores = [likeness(item, other) for other in more]
        if max(scores, default=0) < _RELATED:
            pairs.append((item, None))
            continue
        best = scores.index(max(scores))
        pairs += [(None, other) for other in more[:best]]
        pairs.append((item, more[best]))
        more = more[best + 1 :]
    return pairs + [(None, other) for other in more]


def in_any_order(old: Keys, new: Keys, *, likeness: Likeness | None = None, fits: Likeness | None = None) -> list[Pair]:
    """Pairs items with equal keys, of several the first that `fits`. The others pair by `likeness`, if it is given."""
    waiting: dict[Hashable, deque[int]] = {}
    for index, key in enumerate(new):
        waiting.setdefault(key, deque()).append(index)
    pairs: list[Pair] = []
    ours = []
    for index, key in enumerate(old):
        others = waiting.get(key)
        if not others:
            ours.append(index)
            continue
        choice = 0
        if fits and len(others) > 1:
            tries = min(len(others), max(_MAX_TRIES // len(old), _MAX_FITS))
            choice = next((at for at in range(tries) if fits(index, others[at])), 0)
        pairs.append((index, others[choice]))
        del others[choice]
    return pairs + _leftovers(ours, sorted(index for others in waiting.values() for index in others), likeness)


def _leftovers(ours: list[int], theirs: list[int], likeness: Likeness | None) -> list[Pair]:
    """Pairs the likest first."""
    if likeness and len(ours) * len(theirs) > _MAX_TRIES:
        return list(zip_longest(ours, theirs))
    scored = sorted((-likeness(a, b), a, b) for a in ours for b in theirs) if likeness else []
    pairs: list[Pair] = []
    left, right = set(ours), set(theirs)
    for score, a, b in scored:
        if a in left and b in right and (-score >= _RELATED or len(ours) == len(theirs)):
            pairs.append((a, b))
            left.remove(a)
            right.remove(b)
    return [*pairs, *((a, None) for a in sorted(left)), *((None, b) for b in sorted(right))]


def is_reordered(pairs: list[Pair]) -> bool:
    positions = [b for _, b in sorted(_matched(pairs))]
    return positions != sorted(positions)


def new_order(pairs: list[Pair]) -> list[int]:
    """Returns the recorded indexes in the order in which the live side has their items."""
    return [a for a, _ in sorted(_matched(pairs), key=lambda pair: pair[1])]


def best_order(old: Keys, new: Keys, likeness: Likeness) -> tuple[list[Pair], bool]:
    """Pairs items in order, or else in one in which they are clearly more alike. Also says whether it did that."""
    ordered = in_order(old, new, likeness)
    shuffled = in_any_order(old, new, likeness=likeness)
    if not is_reordered(shuffled):
        return ordered, False

    def score(pairs: list[Pair]) -> tuple[int, float]:
        changed = [(a, b) for a, b in _matched(pairs) if old[a] != new[b]]
        return len(_matched(pairs)) - len(changed), sum(likeness(a, b) for a, b in changed)

    (equal, alike), (equal_in_order, alike_in_order) = score(shuffled), score(ordered)
    if equal > equal_in_order or (equal == equal_in_order and alike > alike_in_order + _BETTER):
        return shuffled, True
    return ordered, False


def _matched(pairs: list[Pair]) -> list[tuple[int, int]]:
    return [(a, b) for a, b in pairs if a is not None and b is not None]
