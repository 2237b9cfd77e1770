"""Pairs the items of two sequences, so that one inserted item is one difference. Items are known only by their keys."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest

Pair = tuple[int | None, int | None]
Likeness = Callable[[int, int], float]  # 0 to 1

_MAX_TRIES = 10_000  # more leftovers than this, squared, are paired by position
_MAX_MATCHES = 30_000  # pairs of equal items, each of which the matcher visits again for every stretch
_RELATED = 0.3


def blocks(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[bool, range, range]]:
    """Stretches that are equal, and stretches that are not."""
    start = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    room = min(len(old), len(new)) - start
    tail = next((at for at in range(room) if old[-1 - at] != new[-1 - at]), room)
    yield True, range(start), range(start)
    ours, theirs = old[start : len(old) - tail], new[start : len(new) - tail]
    # With `autojunk` the matcher leaves out the commonest items, which is what keeps a long sequence quick.
    crowded = sum(map(Counter(theirs).__getitem__, ours)) > _MAX_MATCHES
    for kind, a, b, c, d in SequenceMatcher(None, ours, theirs, autojunk=crowded).get_opcodes():
        yield kind == "equal", range(start + a, start + b), range(start + c, start + d)
    yield True, range(len(old) - tail, len(old)), range(len(new) - tail, len(new))


def in_order(old: Sequence[Hashable], new: Sequence[Hashable], likeness: Likeness) -> list[Pair]:
    pairs: list[Pair] = []
    for equal, ours, theirs in blocks(old, new):
        if equal or len(ours) == len(theirs) or len(ours) * len(theirs) > _MAX_TRIES:
            pairs += zip_longest(ours, theirs)
        else:
            pairs += _gap(ours, theirs, likeness)
    return pairs


def reordered(pairs: list[Pair]) -> bool:
    places = [b for _, b in sorted((a, b) for a, b in pairs if a is not None and b is not None)]
    return places != sorted(places)


def _gap(ours: range, theirs: range, likeness: Likeness) -> list[Pair]:
    """Each item takes the likest of those after the last one taken."""
    swap = len(ours) > len(theirs)
    fewer, more = (theirs, ours) if swap else (ours, theirs)
    pairs: list[Pair] = []
    for item in fewer:
        scores = [likeness(other, item) if swap else likeness(item, other) for other in more]
        if max(scores, default=0) < _RELATED:
            pairs.append((item, None))
            continue
        best = scores.index(max(scores))
        pairs += [*((None, other) for other in more[:best]), (item, more[best])]
        more = more[best + 1 :]
    pairs += [(None, other) for other in more]
    return [(b, a) for a, b in pairs] if swap else pairs


def in_any_order(
    old: Sequence[Hashable], new: Sequence[Hashable], likeness: Likeness | None, fits: Callable[[int, int], bool]
) -> list[Pair]:
    """Equal keys pair, preferring items that `fits`. Leftovers pair by `likeness`, if there is one."""
    waiting: dict[Hashable, deque[int]] = {}
    for index, key in enumerate(new):
        waiting.setdefault(key, deque()).append(index)
    pairs: list[Pair] = []
    ours = []
    for index, key in enumerate(old):
        if not (others := waiting.get(key)):
            ours.append(index)
            continue
        tried = range(min(len(others), max(_MAX_TRIES // len(old), 16)) if len(others) > 1 else 0)
        choice = next((at for at in tried if fits(index, others[at])), 0)
        pairs.append((index, others[choice]))
        del others[choice]
    theirs = sorted(index for others in waiting.values() for index in others)
    if likeness and len(ours) * len(theirs) > _MAX_TRIES:
        return [*pairs, *zip_longest(ours, theirs)]
    scored = sorted((-likeness(a, b), a, b) for a in ours for b in theirs) if likeness else []
    left, right = set(ours), set(theirs)
    for score, a, b in scored:
        if a in left and b in right and (-score >= _RELATED or len(ours) == len(theirs)):
            pairs.append((a, b))
            left.remove(a)
            right.remove(b)
    return [*pairs, *((a, None) for a in sorted(left)), *((None, b) for b in sorted(right))]
