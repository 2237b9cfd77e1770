"""Infers rules for all that differs between runs of the old build.

Those runs had one build, one state and one order of requests, so whatever differs is noise. It gets the narrow rule
that `learn` would write, or else a wide one for that place alone. A step that no rule fits is unstable.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from samewire.advice.draft import Draft
from samewire.advice.inference import MAX_ROUNDS, Inference, is_pinned
from samewire.advice.noise import is_reordering, is_stopwatch
from samewire.advice.variation import Remedy, Variation
from samewire.bodies.values import type_of
from samewire.builds.limits import is_wide_spread, limit_for, no_limit
from samewire.builds.unchecked import unchecked_steps
from samewire.judge.comparison import Mismatch
from samewire.judge.evidence import SHORT_LIST, Instability, Limit
from samewire.judge.offline import diff
from samewire.judge.verdict.study import Observation, Study
from samewire.model.places import STREAM, Place, selector_for
from samewire.model.results import RuleLine
from samewire.rules import Verb
from samewire.rules.verbs import parse_verb


@dataclass
class Noise:
    lines: list[RuleLine]
    limits: list[Limit]
    unstable: dict[int, Instability]  # by step
    unchecked: set[int]  # the other steps whose whole body the lines forgive
    studies: list[Study]  # of the last judgement of each run


class NoiseFinder:
    def __init__(self, baseline: Path, traces: Sequence[Path], draft: Draft, carried: list[RuleLine]) -> None:
        """`traces` are of the baseline's replays to the old build, and `carried` the lines that those needed."""
        self._baseline, self._traces, self._draft, self._carried = baseline, traces, draft, carried
        self._runs = len(traces) + 1

    def find(self, studies: list[Study], recording: Study) -> Noise:
        """`studies` are those of the traces. `recording` is that of the baseline's own run, against the recording."""
        inference = Inference(studies[0].plan, self._may_share, is_final=True)
        unstable = _unstable_steps(studies)
        found = first_found = _left_in(studies, unstable)
        for round_number in range(2 * MAX_ROUNDS):
            is_narrow = round_number < MAX_ROUNDS and inference.propose(found)
            if not is_narrow and not inference.add(list(filter(_fits_a_wide_rule, found)), Remedy.WIDE):
                break
            if _plainly_forgives(inference, found):  # which saves judging all the traces again
                found = []
                break
            studies = self._judged_under(inference.lines)
            found = _left_in(studies, unstable)
        for each in found:
            unstable.setdefault(each.step, Instability(_described(each)))
        of_runs = {(line.heading, line.selector) for line in inference.lines}
        inference.add(list(_seen_in_recording(recording)), Remedy.NARROW)
        limits = [
            limit_for(line, variation, self._runs, runs_agreed=(line.heading, line.selector) not in of_runs)
            for line, variation in inference.explained.items()
        ]
        lines = self._carried + inference.lines
        limits += map(no_limit, self._carried)
        unchecked = unchecked_steps(self._baseline, studies[0].plan, limits, first_found) - unstable.keys()
        return Noise(lines, limits, dict(sorted(unstable.items())), unchecked, studies)

    def _may_share(self, variation: Variation) -> bool:
        """A line for many endpoints must hide nothing new: its limit sees to that, or the place is alike in all."""
        if variation.remedy is not Remedy.NARROW or not variation.place:
            return False
        if variation.place[0] == "header" or is_stopwatch(variation.place):
            return True
        return is_wide_spread(variation, self._runs) and not any(map(is_reordering, variation.samples))

    def _judged_under(self, lines: list[RuleLine]) -> list[Study]:
        rules = self._draft.rules(self._carried + lines)
        studies = [Study(only_observes=True) for _ in self._traces]
        for trace, study in zip(self._traces, studies, strict=True):
            diff(self._baseline, trace, rules, allow_best_effort=True, study=study)
        return studies


def _unstable_steps(studies: list[Study]) -> dict[int, Instability]:
    """Returns the steps whose status or success differs among the runs."""
    unstable = {step: departure.what for study in studies for step, departure in study.departures.items()}
    for study in studies:
        for each in study.observations:
            if each.mismatch.change == "status":
                unstable.setdefault(each.step, f"status {int(each.mismatch.old)} became {int(each.mismatch.new)}")
    return {
        step: Instability(why, frozenset(ending for study in studies for ending in study.endings.get(step, ())))
        for step, why in unstable.items()
    }


def _left_in(studies: list[Study], unstable: dict[int, Instability]) -> list[Observation]:
    """Where the user's rule says `exact`, nothing is inferred, and the new build is held to it."""
    observations = (each for study in studies for each in study.observations)
    return [each for each in observations if each.step not in unstable and not is_pinned(each)]


def _seen_in_recording(study: Study) -> Iterable[Observation]:
    """Yields the noise that the recording bears witness to, since a few runs can agree on it by chance.

    The recording met another state, so only what no state explains counts: a stopwatch, the order within a header,
    and where no clients raced, the order of a stream's messages or of two or three words in a list.
    """
    has_races = any(step.raced for step in study.plan.planned)
    for each in study.observations:
        if each.step not in study.departures and not is_pinned(each) and _needs_no_state(each.mismatch, has_races):
            yield each


def _needs_no_state(mismatch: Mismatch, has_races: bool) -> bool:
    if not is_reordering(mismatch):
        return mismatch.change == "changed" and type_of(mismatch.old) == "number" and is_stopwatch(mismatch.place)
    if mismatch.place[:1] == ("header",):
        return True
    items = mismatch.old
    is_small_set = isinstance(items, list) and len(items) <= SHORT_LIST and all(isinstance(each, str) for each in items)
    return not has_races and (mismatch.place == STREAM or is_small_set)


def _fits_a_wide_rule(seen: Observation) -> bool:
    """A wide rule for a stream would forgive all its messages. Of what has no place, only a call can come and go."""
    if seen.mismatch.place:
        return seen.mismatch.place != STREAM
    return seen.label.startswith("call ") and seen.mismatch.change in ("added", "removed")


def _plainly_forgives(inference: Inference, found: list[Observation]) -> bool:
    """Says whether each mismatch is one of two single values, which a verb of the line for its place forgives."""
    verbs_at: dict[tuple[int, Place], list[Verb]] = {}
    for line, variation in inference.explained.items():
        verbs = [parse_verb(text) for text in line.verbs]
        verbs_at |= {(step, place): verbs for step, place, _ in variation.occurrences}
    return all(_forgives(verbs_at.get((each.step, each.mismatch.place), []), each.mismatch) for each in found)


def _forgives(verbs: list[Verb], mismatch: Mismatch) -> bool:
    old, new = mismatch.old, mismatch.new
    if any(verb.test(old, new) for verb in verbs if verb.test):
        return True
    if mismatch.part or not isinstance(old, str) or not isinstance(new, str):
        return False
    return any(verb.mask.masked(old) == verb.mask.masked(new) for verb in verbs if verb.mask)


def _described(seen: Observation) -> str:
    mismatch = seen.mismatch
    return f"{selector_for(mismatch.place)} varies" if mismatch.place else f"{mismatch.old}, and then {mismatch.new}"
