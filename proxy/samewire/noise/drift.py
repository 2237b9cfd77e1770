"""Finds signs that the runs of the old build did not start from the same data.

If each run adds its writes to what the one before left, a total or a list grows by the same amount from run to run.
Taken for noise, it would get a rule that forgives any wrong total.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from itertools import pairwise

from samewire.bodies.values import Tree
from samewire.judge.comparison import Mismatch
from samewire.judge.values import ID_OR_TAG
from samewire.judge.verdict.study import Observation, Study
from samewire.model.elapsed import WITH_A_TENSE
from samewire.model.lazy import regex
from samewire.model.phrases import shortened
from samewire.model.places import Place, is_in_table, name_of, words_of
from samewire.model.times import TIME_PATTERN, parse_epoch
from samewire.noise.mismatches import Spot, is_lifetime, is_stopwatch, lone_value, spot_of
from samewire.rules.literals import text_of

_NUMBER = re.compile(r"(?<![\w.])-?(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]{1,30})(?:\.[0-9]{1,30})?(?![\w])")
_TIME_OR_ID = regex(f"{TIME_PATTERN}|{ID_OR_TAG.pattern}|{WITH_A_TENSE}")
_OF_THE_PROCESS = re.compile(r"(?:^|_)(?:pid|ppid|port|process|thread|worker|inode)(?:_|\Z)")  # counted by the machine
_ROUNDING = Decimal("1e-9")  # of a sum of floats, relative to its size


def drifting_values(runs: Sequence[Study], noisy: Collection[Spot]) -> list[str]:
    """Returns a line for each place that grew or fell by the same amount with each run.

    `runs` are the replays of a baseline, before any rule was inferred, and `noisy` the places that needed one.
    """
    if len(runs) < 2:  # any two values lie on a line
        return []
    by_spot: dict[Spot, list[list[Observation]]] = defaultdict(lambda: [[] for _ in runs])
    for number, run in enumerate(runs):
        for each in run.observations:
            if spot_of(each) in noisy and _may_be_data(each.mismatch):
                by_spot[spot_of(each)][number].append(each)
    lines = []
    for (label, selector), by_run in by_spot.items():
        if example := _growing_list(by_run) or _growing_number(by_run):
            lines.append(f"{label} {selector} {example}")
    return lines


def _may_be_data(mismatch: Mismatch) -> bool:
    """Leaves out what moves evenly with the clock, or with each start of a process, and rows, which began as copies."""
    place = mismatch.place
    if not place or is_in_table(place) or is_stopwatch(place) or is_lifetime(mismatch):
        return False
    return not _OF_THE_PROCESS.search(words_of(name_of(place)))


def _growing_list(by_run: list[list[Observation]]) -> str:
    """Says how a list grew or fell from run to run, if it did so evenly. Else it returns an empty text."""
    growth: list[Counter[int]] = [Counter() for _ in by_run]  # by step
    for counts, observations in zip(growth, by_run, strict=True):
        for each in observations:
            if each.mismatch.change in ("added", "removed"):
                counts[each.step] += _size(lone_value(each.mismatch)) * (1 if each.mismatch.change == "added" else -1)
    steps = sorted({step for counts in growth for step, count in counts.items() if count})
    if not steps or not all(
        _moves_evenly([Decimal(counts[step]) for counts in (Counter[int](), *growth)]) for step in steps
    ):
        return ""
    return f"got {'longer' if growth[0][steps[0]] > 0 else 'shorter'} with each run, at step {steps[0]}"


def _size(value: Tree) -> int:
    """Counts an item as one, and a passage of a text or a page by its lines and tags."""
    return 1 + value.count("\n") + value.count("><") if isinstance(value, str) else 1


def _growing_number(by_run: list[list[Observation]]) -> str:
    """Says how a number grew or fell from run to run, if it did so evenly. It may stand in a text, as `3 orders`."""
    series: dict[tuple[int, Place, str], list[str]] = {}  # the value in each run, the baseline's first
    for observations in by_run:
        for each in observations:
            old, new = text_of(each.mismatch.old), text_of(each.mismatch.new)
            if old is not None and new is not None:
                series.setdefault((each.step, each.mismatch.place, old), [old]).append(new)
    # One place of a page can hold a total and a render time, so texts count together only if they read alike.
    by_wording = defaultdict(list)
    for (step, _, old), texts in series.items():
        by_wording[_NUMBER.sub("", _TIME_OR_ID.sub("", old))].append((step, texts))
    for group in by_wording.values():
        even = [(step, texts) for step, texts in group if len(texts) > len(by_run) and _has_even_number(texts)]
        if 2 * len(even) > len(group):  # among many random values, a few lie on a line by chance
            step, texts = even[0]
            return f"was {', then '.join(shortened(text, 40) for text in texts)}, at step {step}"
    return ""


def _has_even_number(texts: list[str]) -> bool:
    """Says whether some texts have a number in the same position that moves evenly from one to the next."""
    return any(_moves_evenly(numbers) for numbers in zip(*map(_numbers_in, texts), strict=False))


def _numbers_in(text: str) -> Iterator[Decimal]:
    for number in _NUMBER.findall(_TIME_OR_ID.sub(" ", text)):
        if not parse_epoch(number):
            yield Decimal(number.replace(",", ""))


def _moves_evenly(values: Sequence[Decimal]) -> bool:
    first, *others = (after - before for before, after in pairwise(values))
    slack = abs(values[-1]) * _ROUNDING if values[-1] != values[-1].to_integral() else Decimal(0)
    return abs(first) > slack and all(abs(other - first) <= slack for other in others)
