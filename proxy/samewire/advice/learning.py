"""`learn`: writes rules for noise, from replays of the unchanged build.

A replay differs from its recording for other reasons than noise too, and a rule for one of those would hide a bug. So
this module decides which mismatches to trust, and `inference` writes the rules for them.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from samewire.advice.course import likely_causes
from samewire.advice.draft import Draft
from samewire.advice.inference import MAX_ROUNDS, Inference, Spot
from samewire.advice.noise import is_carried, is_lifetime, is_signature
from samewire.advice.variation import ROUNDING, distance
from samewire.capture import Reader
from samewire.judge.comparison import Mismatch
from samewire.judge.offline import diff
from samewire.judge.verdict.study import Observation, Study
from samewire.model.errors import Unverified
from samewire.model.phrases import plural, some
from samewire.model.places import selector_for
from samewire.model.results import RuleLine
from samewire.rules.editor import render
from samewire.rules.headings import parse_heading
from samewire.rules.selectors import parse_selector

_OPENING = "Noise, from `samewire learn`. Anything not listed here must be equal."
_MAX_LISTED = 20


def learn(capture: Path, traces: Sequence[Path], rule_files: Sequence[Path], out: Path) -> str:
    """Adds the rules to `out`, and returns an account of them and of what is left."""
    draft = Draft(out, rule_files)
    latest = _Round(capture, traces, draft, [])
    for trace, result in zip(traces, latest.results, strict=True):
        if result.verdict == "unverified":
            raise Unverified(f"{trace} has no verdict: {result.reason}")
    inference = Inference(latest.studies[0].plan)
    for _ in range(MAX_ROUNDS):
        if not inference.propose(latest.trusted()):
            break
        latest = _Round(capture, traces, draft, inference.lines)
    if latest.useful_lines() != latest.lines:
        latest = _Round(capture, traces, draft, latest.useful_lines())
    lines, exact = latest.lines, latest.exact_lines()
    if exact:  # but not where the same place also holds fresh ids
        broken = _Round(capture, traces, draft, lines + exact).broken_spots()
        lines = lines + [line for line in exact if (line.heading, line.selector) not in broken]
    draft.save(lines, _OPENING)
    said = [render(lines)] if lines else []
    said.append(f"Wrote {plural(len(lines), 'rule')} to {out}, from {plural(len(traces), 'trace')}.")
    for trace, study in zip(traces, latest.studies, strict=True):
        said += _why_less_was_learned(capture, trace, study)
    return "\n".join([*dict.fromkeys(said), *latest.unexplained()])


class _Round:
    """All traces, judged under some proposed lines."""

    def __init__(self, capture: Path, traces: Sequence[Path], draft: Draft, lines: list[RuleLine]) -> None:
        self.lines, self._rules = lines, draft.rules(lines)
        self.studies = [Study(lists_new_ids=True) for _ in traces]
        self.results = [
            diff(capture, trace, self._rules, allow_best_effort=True, study=study)
            for trace, study in zip(traces, self.studies, strict=True)
        ]

    def trusted(self) -> list[Observation]:
        """Returns the mismatches that may teach a rule."""
        return [each for study in self.studies for each in _on_course(study) if not _is_guarded(each.mismatch)]

    def useful_lines(self) -> list[RuleLine]:
        """Returns the lines that forgave something."""
        used = {use.source for result in self.results for use in result.rules if use.uses}
        spots = {(rule.covers, rule.where) for rule in self._rules.all if rule.source in used}
        return [line for line in self.lines if (parse_heading(line.heading), parse_selector(line.selector)) in spots]

    def exact_lines(self) -> list[RuleLine]:
        """Returns `exact` for ids that were the same in every run. Without it, another would pass as a fresh id."""
        spots: dict[Spot, None] = {}
        for label, place in self.studies[0].steady:
            has_rule = any(rule.where and rule.where.selects(place) for rule in self._rules.all)
            if not has_rule and all(study.steady.get((label, place)) for study in self.studies):
                spots[label, selector_for(place)] = None
        return [RuleLine(*spot, ("exact",), "the same id in every run") for spot in spots]

    def broken_spots(self) -> set[Spot]:
        """Returns where the rules stand under which something still differs."""
        rules = (each.mismatch.rule for study in self.studies for each in study.observations)
        return {(rule.heading, rule.selector) for rule in rules if rule}

    def unexplained(self) -> list[str]:
        """Lists the differences that are left."""
        differences = (each for result in self.results for each in result.differences)
        left = list(
            dict.fromkeys(
                f"  {each.labels[0]}  {each.place or each.candidate}: {each.change}, first at step {each.steps[0]}"
                for each in differences
            )
        )
        if len(left) > _MAX_LISTED:
            left[_MAX_LISTED:] = [f"  and {len(left) - _MAX_LISTED} more"]
        return ["Not explained. Did the candidate start from the recorded state?", *left] if left else []


def _on_course(study: Study) -> Iterator[Observation]:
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


def _is_guarded(mismatch: Mismatch) -> bool:
    """A rule for a signature or a lifetime would hide a hole in security. Only a second or two of rounding may pass."""
    return is_signature(mismatch) or (is_lifetime(mismatch) and distance(mismatch) > ROUNDING)


def _why_less_was_learned(capture: Path, trace: Path, study: Study) -> Iterator[str]:
    if study.stale:
        yield "These rules change the requests that replay sends. Replay again with them, then learn again."
    if study.departures:
        first = study.departures[min(study.departures)]
        yield f"{trace} went off course at step {first.step} ({first.label}): {first.what}."
        yield "From there on only `carry` was learned, since what differs may be an effect of that."
        if not study.stale:
            causes = likely_causes(first, capture, Reader(trace).header.trace.get("pace", 0.0))
            yield f"The likely cause is {'; or else '.join(causes)}."
    raced = sorted({each.step for each in study.observations if study.plan.step(each.step).raced})
    if raced:
        yield (
            f"Nothing was learned from the steps that overlapped a write in the recording ({some(raced)}). "
            "`samewire compare` judges those against the old build."
        )
    guarded = [selector_for(each.mismatch.place) for each in _on_course(study) if _is_guarded(each.mismatch)]
    if guarded:
        yield f"No rule is learned for a signature or a lifetime ({some(list(dict.fromkeys(guarded)))})."
