"""Limits, which keep an intended change to where it was seen, as in `removed "{id}" (steps 3 7-9; item 2)`."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from samewire.model.places import Place

Item = tuple[int, ...]  # an index in each of the lists that a value stands in, the outermost first

_RUN = r"[0-9]{1,9}(?:-[0-9]{1,9})?"
RUNS = rf"{_RUN}(?: {_RUN})*"
_ITEM = rf"(?:[0-9]{{1,9}}\.)*{_RUN}"
_LIMIT = rf"(?:steps? {RUNS}|items? {_ITEM}(?: {_ITEM})*|once|[0-9]{{1,9}} times)"
LIMITS = rf" +\({_LIMIT}(?:; {_LIMIT})*\)"  # the schema holds it too, so it must also be valid in JavaScript


class _Run(NamedTuple):
    """Numbers that follow each other: `2.0-4` is the items 0 to 4 within the item 2."""

    within: Item
    numbers: range


class Limits(NamedTuple):
    """Each part that is empty sets no limit."""

    steps: tuple[_Run, ...] = ()
    items: tuple[_Run, ...] = ()
    times: int | None = None  # in each step and item

    def cover(self, step: int, item: Item) -> bool:
        return _holds(self.steps, (step,)) and _holds(self.items, item)


def _holds(runs: tuple[_Run, ...], item: Item) -> bool:
    return not runs or any(item and item[:-1] == run.within and item[-1] in run.numbers for run in runs)


def item_at(place: Place, *, is_added: bool) -> Item:
    """Returns the recorded item that a place is in. One that was added has no index in the recording."""
    return tuple([key for key in (place[:-1] if is_added else place) if isinstance(key, int)])


def split_limits(text: str) -> tuple[str, Limits | None]:
    """Returns a verb without the limits at its end, and those limits."""
    found = re.search(f"{LIMITS}$", text, re.IGNORECASE) if text.endswith(")") else None
    if not found:
        return text, None
    limits = Limits()
    for part in found[0].strip(" ()").lower().split("; "):
        first, *rest = part.split()
        if first.startswith("step"):
            limits = limits._replace(steps=limits.steps + tuple(map(_read_run, rest)))
        elif first.startswith("item"):
            limits = limits._replace(items=limits.items + tuple(map(_read_run, rest)))
        else:
            limits = limits._replace(times=1 if first == "once" else int(first))
    return text[: found.start()], limits


def _read_run(text: str) -> _Run:
    *within, span = text.split(".")
    first, _, last = span.partition("-")
    return _Run(tuple(map(int, within)), range(int(first), int(last or first) + 1))


def numbers_in(runs: str) -> Iterator[int]:
    """Yields 3, 7, 8 and 9 for `3 7-9`."""
    for run in runs.split():
        yield from _read_run(run).numbers


def with_limits(verb: str, steps: Iterable[int], items: Iterable[Item], times: int) -> str:
    """Writes a verb with its limits. No steps, no items or 0 times set none."""
    parts = []
    for noun, numbers in (("step", [(step,) for step in sorted(steps)]), ("item", sorted(items))):
        if numbers:
            parts.append(f"{noun}{'s' if len(numbers) > 1 else ''} {in_runs(numbers)}")
    if times:
        parts.append("once" if times == 1 else f"{times} times")
    return f"{verb} ({'; '.join(parts)})" if parts else verb


def in_runs(items: Iterable[Item]) -> str:
    """Writes numbers in the order given, and joins those that follow each other: `3 7-9 0`."""
    runs: list[tuple[Item, int]] = []  # the first item of each, and its last number
    for item in items:
        if runs and (*runs[-1][0][:-1], runs[-1][1] + 1) == item:
            runs[-1] = runs[-1][0], item[-1]
        else:
            runs.append((item, item[-1]))
    return " ".join(".".join(map(str, first)) + (f"-{last}" if last != first[-1] else "") for first, last in runs)
