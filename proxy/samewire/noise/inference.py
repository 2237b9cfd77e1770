"""Infers rules from runs of an unchanged build, in rounds: it proposes lines, and has the runs judged under them.

Runs of the old build had one state and one order of requests, so whatever differs between them is noise. A replay
differs from its recording for other reasons too, so there only some mismatches are trusted, and no rule is wide.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from samewire.baseline import Evidence, Instability
from samewire.bodies.values import type_of
from samewire.events import Event
from samewire.judge.comparison import Mismatch
from samewire.judge.verdict.study import Observation, Study
from samewire.model.errors import Unverified
from samewire.model.phrases import visible
from samewire.model.places import STREAM, selector_for
from samewire.model.results import RuleLine
from samewire.noise.agreement import agreed_values, exact_lines
from samewire.noise.drift import drifting_values
from samewire.noise.limits import UNCHECKED, limited, unchecked_steps
from samewire.noise.mismatches import bears_on_security, is_carried, is_exact, is_reordering, is_stopwatch
from samewire.noise.proposals import Proposals
from samewire.noise.variation import Treatment
from samewire.rules.headings import parse_heading
from samewire.rules.scopes import SHORT_LIST
from samewire.rules.selectors import parse_selector

_MAX_ROUNDS = 12  # for narrow rules, and as many again for wide ones
_NOT_ALIKE = (
    "the runs of the old build did not start from the same data. Reset it before each run. If one of these values is "
    "meant to change with each run, write a rule for it:"
)
_MAX_DRIFTING = 10  # values that the message lists

JudgeAgain = Callable[[list[RuleLine]], list[Study]]  # judges each run under the user's rules and these lines


class Noise(NamedTuple):
    lines: list[RuleLine]
    runs: list[Study]  # as they were last judged
    evidence: Evidence = Evidence()
    drift: Sequence[str] = ()  # signs that the runs did not start alike, so that the lines are not to be used

    def refuse_drift(self) -> None:
        """Raises `Unverified`, with the values that show it, if the runs did not start alike."""
        if self.drift:
            raise Unverified(_NOT_ALIKE + "".join(f"\n  {visible(line)}" for line in self.drift[:_MAX_DRIFTING]))


def between_replays_and_recording(replays: list[Study], judge_again: JudgeAgain) -> Noise:
    """Infers what `learn` writes: narrow rules, and `exact` for the ids that never changed."""

    def trusted(runs: list[Study]) -> list[Observation]:
        return [each for run in runs for each in on_course(run) if not bears_on_security(each.mismatch)]

    proposals = Proposals(replays[0].plan, old_runs=0)
    as_they_ran = replays
    replays = _explain(proposals, replays, judge_again, trusted, may_widen=False)
    lines = _lines_that_forgave(proposals.lines, replays)
    if lines != proposals.lines:
        replays = judge_again(lines)
    if exact := exact_lines(replays):  # but not where the same place also holds fresh ids
        failing = [each.mismatch.rule for run in judge_again(lines + exact) for each in run.observations]
        broken = {(rule.heading, rule.selector) for rule in failing if rule}
        lines += [line for line in exact if (line.heading, line.selector) not in broken]
    return Noise(lines, replays, drift=drifting_values(as_they_ran, proposals.noisy_spots))


def between_old_runs(
    baseline: Iterable[Event],
    runs: list[Study],
    judge_again: JudgeAgain,
    recording: Study,
    carried: list[RuleLine],
    *,
    user_carries: bool,
) -> Noise:
    """Infers the rules and the evidence of `compare`. A step that no rule fits, not even a wide one, is unstable.

    `runs` are the baseline's replays to the old build, and `carried` the `carry` lines that those needed. `recording`
    is the run that made the baseline, as it was judged against the recorded answers. `user_carries` says that the
    user's own rules have a `carry`.
    """
    plan, unstable = runs[0].plan, _unstable_steps(runs)

    def unexplained(runs: list[Study]) -> list[Observation]:
        """Where the user's rule says `exact`, nothing is inferred, and the new build is held to it."""
        return [each for run in runs for each in run.observations if each.step not in unstable and not is_exact(each)]

    proposals, at_first = Proposals(plan, old_runs=len(runs) + 1), unexplained(runs)
    as_they_ran = runs
    runs = _explain(proposals, runs, lambda lines: judge_again(carried + lines), unexplained, may_widen=True)
    drift = drifting_values(as_they_ran, proposals.noisy_spots)
    for each in unexplained(runs):
        place, old, new = each.mismatch.place, each.mismatch.old, each.mismatch.new
        why = f"{selector_for(place)} varies" if place else f"{old}, and then {new}"
        unstable.setdefault(each.step, Instability(why))
    varied_in_runs = {(line.heading, line.selector) for line in proposals.lines}
    proposals.add(list(_seen_in_recording(recording)), Treatment.NARROW)
    lines, limits = limited(proposals.explained, carried, varied_in_runs, plan)
    unchecked = unchecked_steps(baseline, plan, limits, at_first) - unstable.keys()
    evidence = agreed_values(runs, user_carries=user_carries).replace(
        lost={plan.step(step).id: UNCHECKED for step in sorted(unchecked)},
        unstable={plan.step(step).id: how for step, how in sorted(unstable.items())},
        limits=limits,
    )
    return Noise(lines, runs, evidence, drift)


def _explain(
    proposals: Proposals,
    runs: list[Study],
    judge_again: JudgeAgain,
    noise_in: Callable[[list[Study]], list[Observation]],
    *,
    may_widen: bool,
) -> list[Study]:
    """Adds to the proposals until they explain no more, and returns the runs as judged under them."""
    for round_number in range(2 * _MAX_ROUNDS):
        noise = noise_in(runs)
        has_changed = round_number < _MAX_ROUNDS and proposals.add_narrow(noise)
        if may_widen and not has_changed:
            has_changed = proposals.add(list(filter(_fits_a_wide_rule, noise)), Treatment.WIDE)
        if not has_changed:
            break
        runs = judge_again(proposals.lines)
    return runs


def on_course(study: Study) -> Iterator[Observation]:
    """Yields the mismatches of steps that met the recorded state. After the replay has left it, only new ids count.

    A write that was sent with a dead id leaves it too, even if it was answered as before.
    """
    dead_writes = [exchange for exchange, method in study.stale.items() if method != "GET"]
    first_dead_write = min(dead_writes, default=math.inf)
    first_departure = min(study.departures, default=math.inf)
    failed = {each.step for each in study.observations if each.mismatch.change == "status"} | study.departures.keys()
    for each in study.observations:
        if each.step in failed or each.exchange in study.stale or study.plan.step(each.step).raced:
            continue
        if (each.step < first_departure and each.exchange < first_dead_write) or is_carried(each, study.plan):
            yield each


def _lines_that_forgave(lines: list[RuleLine], runs: list[Study]) -> list[RuleLine]:
    """Leaves out the lines that later ones have made needless."""
    used = {(rule.covers, rule.where) for run in runs for rule in run.forgiven}
    return [line for line in lines if (parse_heading(line.heading), parse_selector(line.selector)) in used]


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


def _seen_in_recording(study: Study) -> Iterator[Observation]:
    """Yields the noise that the recording bears witness to, since a few runs can agree on it by chance.

    The recording met another state, so only what no state explains counts: a stopwatch, the order within a header,
    and where no clients raced, the order of a stream's messages or of two or three words in a list.
    """
    has_races = any(step.raced for step in study.plan.planned)
    for each in study.observations:
        if each.step not in study.departures and not is_exact(each) and _needs_no_state(each.mismatch, has_races):
            yield each


def _needs_no_state(mismatch: Mismatch, has_races: bool) -> bool:
    """Says whether a mismatch is of a sort that another starting state cannot have caused."""
    if not is_reordering(mismatch):
        return mismatch.change == "changed" and type_of(mismatch.old) == "number" and is_stopwatch(mismatch.place)
    if mismatch.place[:1] == ("header",):
        return True
    items = mismatch.old
    is_small_set = isinstance(items, list) and len(items) <= SHORT_LIST and all(isinstance(each, str) for each in items)
    return not has_races and (mismatch.place == STREAM or is_small_set)


def _fits_a_wide_rule(seen: Observation) -> bool:
    """Says whether a wide rule may be written: for any place but a whole stream, and for the number of calls."""
    if seen.mismatch.place:
        return seen.mismatch.place != STREAM
    return seen.label.startswith("call ") and seen.mismatch.change in ("added", "removed")
