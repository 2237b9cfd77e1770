"""`slice`: picks the steps that the user asks for, by number, by session, by filter, by shard or to cover the rest."""

import heapq
import re
from pathlib import Path
from typing import NamedTuple, Self

from samewire.capture.outputs import prepare_derived
from samewire.model.errors import Unverified
from samewire.model.phrases import plural, ranges
from samewire.slicing.covering import cover
from samewire.slicing.slicer import Slicer


class Shard(NamedTuple):
    """One of several parts, which together hold each step once."""

    number: int
    of: int

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text.strip())
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise Unverified("--shard must be I/N with I from 1 to N, such as 2/4")
        return cls(int(found[1]), int(found[2]))


class Choice(NamedTuple):
    """Steps and sessions add up. A filter and a shard narrow them down, or else narrow down the whole capture."""

    steps: tuple[int, ...] = ()
    sessions: tuple[int, ...] = ()
    filter: str = ""
    shard: Shard | None = None
    cover: bool = False  # few of those steps stand for all


def chosen_steps(slicer: Slicer, choice: Choice) -> set[int]:
    """Returns the steps that were asked for, without those that they need. Refuses a choice of none."""
    if choice.cover and (choice.steps or choice.shard):
        raise Unverified("--cover picks its own steps, so it takes no --step or --shard; you can slice its result")
    steps = _named_steps(slicer, choice) or set(range(1, slicer.plan.steps + 1))
    if choice.shard:
        steps &= _steps_of_shard(slicer, choice.shard)
    if choice.filter:
        from samewire.slicing.filtering import matching_steps  # imports mitmproxy

        steps &= matching_steps(slicer.reader, slicer.plan, choice.filter)
    if not steps:
        raise Unverified(f"this choice selects no step of {slicer.reader.path}; `samewire inspect` shows what it holds")
    return steps


def _named_steps(slicer: Slicer, choice: Choice) -> set[int]:
    """Returns the steps of `--step` and `--session`. Refuses a number that the capture lacks."""
    sessions = slicer.links.sessions.all
    for noun, numbers, count in (
        ("step", choice.steps, slicer.plan.steps),
        ("session", choice.sessions, len(sessions)),
    ):
        for number in numbers:
            if not 1 <= number <= count:
                raise Unverified(f"{slicer.reader.path} has {plural(count, noun)}: there is no {noun} {number}")
    return {*choice.steps, *(step for number in choice.sessions for step in sessions[number - 1].steps)}


def _steps_of_shard(slicer: Slicer, shard: Shard) -> set[int]:
    """Deals out whole groups of linked steps, the largest first, each to the shard that has the fewest steps."""
    groups = slicer.links.independent_groups()
    if shard.number > len(groups):
        raise Unverified(
            f"shard {shard.number}/{shard.of} selects no step: {slicer.reader.path} has only "
            f"{plural(len(groups), 'group')} of linked steps, and a group is never split"
        )
    loads = [(0, number) for number in range(1, shard.of + 1)]
    steps: set[int] = set()
    for group in sorted(groups, key=len, reverse=True):
        load, number = loads[0]
        heapq.heapreplace(loads, (load + len(group), number))
        if number == shard.number:
            steps.update(group)
    return steps


def slice_file(capture: Path, out: Path, choice: Choice) -> str:
    """Writes the chosen steps and all that they need, and returns what to tell the user."""
    prepare_derived(out, [capture])
    slicer = Slicer(capture)
    chosen, total = chosen_steps(slicer, choice), slicer.plan.steps
    if choice.cover:
        kept, lines = cover(slicer, chosen)
    else:
        kept = slicer.links.with_needs(chosen, context=not choice.shard)
        lines = [f"Chosen: {ranges(sorted(chosen))}"]
        if needed := kept - chosen:
            lines.append(f"Needed by those: {ranges(sorted(needed))}")
    slicer.write(kept, out)
    lines.insert(0, f"Wrote {out}: {len(kept):,} of the {plural(total, 'step')} of {capture}, numbered from 1.")
    if left_out := [step for step in range(1, max(kept)) if step not in kept and not slicer.plan.step(step).reads]:
        lines.append(
            f"Left out {plural(len(left_out), 'earlier write')}. An answer that shows what they did, such as a list or "
            "a total, will differ in `samewire replay`; `samewire compare` judges it against the old build instead."
        )
    if unsure := sum(
        not kept.issuperset(steps) and not kept.isdisjoint(steps) for steps in slicer.links.callers.values()
    ):
        lines.append(
            f"Kept {plural(unsure, 'call')} of the daemon that may belong to an overlapping step which was left out; "
            "replay would report such a call as missing."
        )
    if slicer.reader.gaps:
        lines.append("It is best-effort, like the capture: replay needs --allow-best-effort.")
    return "\n".join(lines)
