"""Runs the old build, and gathers what the new one is to be judged by: the baseline, rules for noise, and evidence."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from samewire import noise
from samewire.advice.draft import Draft
from samewire.advice.learning import likely_causes
from samewire.baseline import Evidence, InferredRule, step_id, write_from_trace
from samewire.builds.runner import Build, Runner
from samewire.capture import Reader
from samewire.judge.offline import diff
from samewire.judge.verdict.study import Study
from samewire.model.results import RuleLine, Step
from samewire.replayer.processes import HERE

# Seconds between the end of the first run and the start of the last. A value that follows from the time in whole
# seconds, as a signed cookie does, would otherwise be the same in quick runs, and be taken for a stored one.
CLOCK_TICK = 1.0
_CAUSE_OF_UNCHECKED = "noise that no narrow rule fits: write a `mask` for what varies, or `whole body: ignore`"


class Standard(NamedTuple):
    """What a new build is judged by."""

    baseline: Path  # without the evidence in its header
    evidence: Evidence
    lines: list[RuleLine]  # the rules for noise
    is_cached: bool = False


class OldSide:
    """Making one runs the old build once, which gives the baseline. `run_again` then adds the noise."""

    def __init__(self, runner: Runner, folder: Path, capture: Path, build: Build) -> None:
        """`folder` takes the traces and the baseline."""
        self._runner, self._folder = runner, folder
        self.draft = Draft(folder / "inferred.yaml", runner.settings.rules)  # never saved, so it holds no earlier lines
        self.baseline = folder / "baseline.jsonl"  # without the evidence in its header

        replay, trace = runner.load(capture), folder / "old-1.trace.jsonl"
        plan, name = replay.plan, secrets.token_hex(3)
        # Between probes a step keeps its id, so that a rule which names it holds with and without them.
        keeps_ids = plan.has_probes and all(step.id for step in plan.planned)
        ids = [step.id if keeps_ids else step_id(name, number) for number, step in enumerate(plan.planned, 1)]
        finder = noise.CarryFinder(plan, self.draft.rules)
        self.first = Study(only_observes=True, borrowed_answers=True, rules_to_add=finder.rules_for)
        result = runner.run(replay, build, self.draft.rules([]), trace, self.first)
        self._first_ended = time.monotonic()
        write_from_trace(capture, trace, self.baseline, Evidence(), replay.gaps, ids)

        self.lines, self.missing = finder.lines, result.missing
        self.steps = [
            Step(each.number, each.label, "skipped", each.line, id=ids[each.number - 1], probe=each.probe)
            for each in result.steps
        ]
        departures = [each for number, each in sorted(self.first.departures.items()) if not plan.step(number).probe]
        # These steps count: no rule or flag left them out, and the recording has an answer for them.
        sent = {step.number for step in result.steps if step.outcome != "skipped" and plan.step(step.number).status}
        tried = [number for number in sent | self.first.departures.keys() if not plan.step(number).probe]
        self.tried = {ids[number - 1] for number in tried}
        self._tried_without_files = {ids[number - 1] for number in tried if not plan.step(number).gets_a_file}
        launch = build.tree.how_to_run(runner.settings)[1] if build.tree and build.commit else HERE
        self._known = Evidence(
            checkouts=frozenset([str(launch.folder.resolve())] if launch.folder else ()),
            runs={id.rpartition("-")[0]: 1 for id in ids},
            lost={ids[each.step - 1]: each.what for each in departures},
            causes={ids[each.step - 1]: likely_causes(each, capture, runner.settings.pace) for each in departures[:1]},
            limits=tuple(map(InferredRule.without_limit, finder.lines)),
        )

    @property
    def reproduced(self) -> set[str]:
        """The ids of the steps that the old build answered as recorded, and alike in all its runs."""
        return self.tried - self._known.lost.keys() - self._known.unstable.keys()

    @property
    def evidence(self) -> Evidence:
        """All that the runs so far have shown. The share of reproduced steps is rounded down, so that 100 means all.

        A browser fetches so many static files that they could hide a lost login. So they never raise that share.
        """
        shares = [
            1000 * len(self.reproduced & ids) // len(ids) for ids in (self.tried, self._tried_without_files) if ids
        ]
        return self._known.replace(reproduced=min(shares, default=0) / 10)

    @property
    def standard(self) -> Standard:
        return Standard(self.baseline, self.evidence, self.lines)

    def run_again(self, builds: Sequence[Build]) -> None:
        """Replays the baseline to more instances, and infers what varies between them and what does not."""
        replay = self._runner.load(self.baseline)
        finder = noise.CarryFinder(replay.plan, self.draft.rules)
        traces: list[Path] = []
        runs: list[Study] = []

        def run(build: Build) -> None:
            traces.append(self._folder / f"old-{len(traces) + 2}.trace.jsonl")
            runs.append(Study(only_observes=True, same_state=True, rules_to_add=finder.rules_for))
            self._runner.run(replay, build, self.draft.rules(finder.lines), traces[-1], runs[-1])

        for build in builds[:-1]:
            run(build)
        time.sleep(max(self._first_ended + CLOCK_TICK - time.monotonic(), 0))
        run(builds[-1])
        found = self._noise_between(runs, traces, finder.lines)
        if found.drift and builds[-1].restarts:  # three small numbers may lie on a line by chance
            run(replace(builds[-1], name="the old build, in one more run"))
            found = self._noise_between(runs, traces, finder.lines)
        found.refuse_drift()
        self.lines = found.lines
        causes = {step: [_CAUSE_OF_UNCHECKED] for step in found.evidence.lost}
        later = found.evidence.replace(runs=dict.fromkeys(self._known.runs, len(runs) + 1), causes=causes)
        self._known = later.joined_with(self._known).replace(runs=later.runs, limits=later.limits)

    def _noise_between(self, runs: list[Study], traces: list[Path], carried: list[RuleLine]) -> noise.Noise:
        def judged_under(lines: list[RuleLine]) -> list[Study]:
            rules, studies = self.draft.rules(lines), [Study(only_observes=True, same_state=True) for _ in traces]
            for trace, study in zip(traces, studies, strict=True):
                diff(self.baseline, trace, rules, allow_best_effort=True, study=study)
            return studies

        baseline, user_carries = Reader(self.baseline), self.draft.rules([]).carries
        return noise.between_old_runs(baseline, runs, judged_under, self.first, carried, user_carries=user_carries)
