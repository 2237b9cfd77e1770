"""Runs the old build, and gathers what the new one is to be judged by: the baseline, rules for noise, and evidence."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from samewire.advice.course import likely_causes
from samewire.advice.draft import Draft
from samewire.builds.agreement import agreed_values
from samewire.builds.baseline import write_baseline
from samewire.builds.carrying import CarryFinder
from samewire.builds.limits import no_limit
from samewire.builds.noise import Noise, NoiseFinder
from samewire.builds.runner import Build, Runner
from samewire.judge.evidence import Evidence
from samewire.judge.verdict.study import Study
from samewire.model.results import RuleLine, Step

# Seconds between the end of the first run and the start of the last. A value that follows from the time in whole
# seconds, as a signed cookie does, would otherwise be the same in quick runs, and be taken for a stored one.
CLOCK_TICK = 1.0

_UNCHECKED = "its whole body varies between the runs, so only its status and headers are compared"
_CAUSE_OF_UNCHECKED = "noise that no narrow rule fits: write a `mask` for what varies, or `whole body: ignore`"


@dataclass
class OldSide:
    baseline: Path  # without the evidence in its header
    lines: list[RuleLine]
    evidence: Evidence
    steps: list[Step]  # of the first run, against the recording
    tried: int  # how many of them count: those that no rule or flag left out, and that the recording has an answer for

    @property
    def reproduced(self) -> int:
        return self.tried - len(self.evidence.lost.keys() | self.evidence.unstable.keys())


class OldRunner:
    def __init__(self, runner: Runner, folder: Path) -> None:
        """`folder` takes the traces and the baseline."""
        self._runner, self._folder = runner, folder
        self.draft = Draft(folder / "inferred.yaml", runner.settings.rules)  # never saved, so it holds no earlier lines
        self.first_study = Study()
        self._first_ended = 0.0

    def first_run(self, capture: Path, build: Build, lines: Sequence[RuleLine] = ()) -> OldSide:
        """Replays the capture, and writes the baseline. The lines that it returns are the `carry` that it needed."""
        replay, trace = self._runner.load(capture), self._folder / "old-1.trace.jsonl"
        finder = CarryFinder(replay.plan, self.draft)
        study = self.first_study = Study(only_observes=True, rules_to_add=finder.rules_for)
        result = self._runner.run(replay, build, self.draft.rules(lines), trace, study)
        self._first_ended = time.monotonic()
        baseline = self._folder / "baseline.jsonl"
        write_baseline(capture, trace, baseline, replay.escapes)

        lost = {step: each.what for step, each in sorted(study.departures.items())}
        tried = {
            step.number for step in result.steps if step.outcome != "skipped" and replay.plan.step(step.number).status
        }
        causes = []
        if study.departures:
            causes = likely_causes(study.departures[min(study.departures)], capture, self._runner.settings.pace)
        limits = tuple(map(no_limit, finder.lines))
        evidence = Evidence(runs=1, steps=len(result.steps), lost=lost, causes=tuple(causes), limits=limits)
        return _counted(OldSide(baseline, finder.lines, evidence, result.steps, len(tried | lost.keys())))

    def later_runs(self, first: OldSide, builds: Sequence[Build]) -> OldSide:
        """Replays the baseline to more instances, and infers what varies between them and what does not."""
        replay = self._runner.load(first.baseline)
        finder = CarryFinder(replay.plan, self.draft)
        traces = [self._folder / f"old-{number}.trace.jsonl" for number in range(2, len(builds) + 2)]
        studies = [Study(only_observes=True, rules_to_add=finder.rules_for) for _ in builds]
        for build, trace, study in zip(builds, traces, studies, strict=True):
            if study is studies[-1]:
                time.sleep(max(self._first_ended + CLOCK_TICK - time.monotonic(), 0))
            self._runner.run(replay, build, self.draft.rules(finder.lines), trace, study)
        noise = NoiseFinder(first.baseline, traces, self.draft, finder.lines).find(studies, self.first_study)
        return _counted(OldSide(first.baseline, noise.lines, self._evidence(first, noise), first.steps, first.tried))

    def _evidence(self, first: OldSide, noise: Noise) -> Evidence:
        agreed = agreed_values(noise.studies, small_ids=not self.draft.rules([]).carries)
        lost = dict(sorted((dict.fromkeys(noise.unchecked, _UNCHECKED) | first.evidence.lost).items()))
        begins_unchecked = bool(lost) and min(lost) not in first.evidence.lost
        return msgspec.structs.replace(
            agreed,
            runs=len(noise.studies) + 1,
            steps=first.evidence.steps,
            lost=lost,
            causes=(_CAUSE_OF_UNCHECKED,) if begins_unchecked else first.evidence.causes,
            unstable=noise.unstable,
            limits=tuple(noise.limits),
        )


def _counted(side: OldSide) -> OldSide:
    """Enters the share of reproduced steps. It is rounded down, so that 100 means all."""
    percent = math.floor(1000 * max(side.reproduced, 0) / side.tried) / 10 if side.tried else 0.0
    side.evidence = msgspec.structs.replace(side.evidence, reproduced=percent)
    return side
