"""`shrink`: drops steps while the old build still reproduces one step, and the new build still differs there alike."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from samewire.advice.draft import Draft
from samewire.baseline import Evidence, save_with_evidence, write_from_trace
from samewire.bodies.values import literal
from samewire.builds.old_side import OldSide
from samewire.builds.probing import ProbedSide
from samewire.builds.runner import Build, Runner
from samewire.builds.saving import check_outputs, save_rules
from samewire.judge.verdict.study import Study
from samewire.model.errors import Unverified
from samewire.model.phrases import plural, ranges
from samewire.model.places import selector_for
from samewire.model.results import RuleLine
from samewire.noise import CarryFinder, evidence_after
from samewire.slicing import Slicer

Symptoms = frozenset[tuple[str, str]]  # the places at which a step differs, each with its sort of change

_RUNS_IN_A_TRY = 2


@dataclass(frozen=True)
class Goal:
    step: int
    out: Path
    budget: int  # runs of either build
    save_rules: Path | None = None
    among_probes: bool = False  # the step is numbered as `compare --probe` numbers it


def shrink(
    capture: Path, goal: Goal, old: Sequence[Build], new: Build, runner: Runner, say: Callable[[str], None]
) -> str:
    """Writes the smallest capture that it finds, and returns what to tell the user.

    Each better result replaces the file at once, and `say` is told. So an interruption loses nothing.
    """
    if any(build.url for build in (*old, new)):
        raise Unverified("shrink starts each build many times, so --old and --new must be commands")
    if goal.budget <= len(old):
        raise Unverified(f"--budget must be at least {len(old) + 1}: the first comparison takes that many runs")
    check_outputs([capture, *runner.settings.rules], goal.out, goal.save_rules)
    with tempfile.TemporaryDirectory(prefix="samewire-") as scratch:
        shrinker = _Shrinker(goal, replace(old[0], name="the old build"), new, runner, Path(scratch), say)
        shrinker.begin(_with_probes(capture, old, runner, Path(scratch)) if goal.among_probes else capture, old)
        is_smallest = shrinker.search()
    return shrinker.account(capture, is_smallest)


def _with_probes(capture: Path, old: Sequence[Build], runner: Runner, scratch: Path) -> Path:
    """Returns a baseline with the same steps as that of `compare --probe`."""
    if runner.load(capture).plan.has_probes:
        return capture
    side = OldSide(runner, Path(tempfile.mkdtemp(dir=scratch)), capture, old[0])
    if len(old) > 1:
        side.run_again(old[1:])
    return ProbedSide(runner, Path(tempfile.mkdtemp(dir=scratch)), side.standard, old[0]).baseline


class _Shrinker:
    """Steps are known by their numbers in the baseline of the first comparison."""

    def __init__(
        self, goal: Goal, old: Build, new: Build, runner: Runner, folder: Path, say: Callable[[str], None]
    ) -> None:
        self._goal, self._old, self._new, self._runner, self._folder, self._say = goal, old, new, runner, folder, say
        self._draft = Draft(folder / "inferred.yaml", runner.settings.rules)
        self._runs = 0
        self._failures: list[str] = []  # of builds, in tries
        self._tried: set[frozenset[int]] = set()
        # The first comparison sets these:
        self._original: list[int] = []  # the number in the capture of each step
        self._step = 0
        self._lines: list[RuleLine] = []
        self._agreed = Evidence()
        self._symptoms: Symptoms = frozenset()
        self._best: list[int] = []

    def begin(self, capture: Path, old: Sequence[Build]) -> None:
        """Compares the builds on the capture up to the step, to learn the noise and how the step differs."""
        slicer, number = Slicer(capture), self._goal.step
        if number > slicer.plan.steps:
            raise Unverified(f"{capture} has {plural(slicer.plan.steps, 'step')}: there is no step {number}")
        self._original = sorted(slicer.links.with_needs(range(1, number + 1)))
        self._step = self._original.index(number) + 1
        slicer.write(self._original, self._folder / "start.jsonl")
        side = OldSide(self._runner, self._folder, self._folder / "start.jsonl", old[0])
        if len(old) > 1:
            side.run_again(old[1:])
        self._runs += len(old)
        step_id, self._lines = side.steps[self._step - 1].id, side.lines
        if instability := side.evidence.unstable.get(step_id):
            raise Unverified(f"step {number} is unstable in the old build: {instability.why}")
        self._symptoms = self._symptoms_in_new(side.baseline, side.evidence, self._step)
        if not self._symptoms:
            lost = side.evidence.lost.get(step_id)
            why = f"; the old build did not reproduce it: {lost}" if lost else ""
            raise Unverified(f"the new build does not differ from the old one at step {number}{why}")
        # In another run the noisy values are others, so a rule stays limited to its steps but not to its values.
        limits = tuple(msgspec.structs.replace(limit, values=frozenset()) for limit in side.evidence.limits)
        self._agreed = side.evidence.replace(limits=limits)
        if self._goal.save_rules:
            save_rules(side.lines, self._goal.save_rules)
        self._keep(list(range(1, len(self._original) + 1)), side.baseline, side.evidence)
        side.baseline.rename(self._folder / "source.jsonl")

    def search(self) -> bool:
        """Returns whether it came to an end within the budget: then no single step can be dropped."""
        slicer = Slicer(self._folder / "source.jsonl")
        for steps in self._candidates(slicer):
            if frozenset(steps) in self._tried or len(steps) == len(self._best):
                continue
            if self._runs + _RUNS_IN_A_TRY > self._goal.budget:
                return False
            self._tried.add(frozenset(steps))
            try:
                self._try(slicer, steps)
            except Unverified as error:  # a build may well crash on requests that lack their forerunners
                self._failures.append(str(error))
        return True

    def _candidates(self, slicer: Slicer) -> Iterator[list[int]]:
        """Yields sets of steps to try, each cut from the best so far: first good guesses, then ever smaller cuts."""
        needed = slicer.links.with_needs([self._step])
        writes = slicer.links.with_needs([self._step, *(n for n in self._best if not slicer.plan.step(n).reads)])
        for guess in (needed, writes):
            yield [step for step in self._best if step in guess]
        # What the step needs is cut last, since most cuts there fail.
        for spared in (needed, {self._step}):
            yield from self._cuts(spared)

    def _cuts(self, spared: set[int]) -> Iterator[list[int]]:
        """Yields the best so far without a half of it, then a quarter, and so on, until no single step can go."""
        size = len(self._best)
        while True:
            droppable = [step for step in self._best if step not in spared]
            size = max(min(size, len(droppable)) // 2, 1)
            before = len(self._best)
            for start in reversed(range(0, len(droppable), size)):  # a later step cannot be needed by an earlier one
                dropped = set(droppable[start : start + size])
                yield [step for step in self._best if step not in dropped]
            if size == 1 and len(self._best) == before:
                return

    def _try(self, slicer: Slicer, steps: list[int]) -> None:
        """Runs both builds on some steps, and keeps them if the old one reproduces the step and the new one differs."""
        part, trace, baseline = (self._folder / name for name in ("part.jsonl", "old.trace.jsonl", "try.jsonl"))
        position = steps.index(self._step) + 1
        slicer.write(steps, part)
        replay = self._runner.load(part)
        study = Study(only_observes=True, rules_to_add=CarryFinder(replay.plan, self._draft.rules).rules_for)
        self._runs += 1
        result = self._runner.run(replay, self._old, self._draft.rules(self._lines), trace, study)
        if position in study.departures or result.steps[position - 1].outcome == "skipped":
            return
        evidence = evidence_after(study, self._agreed)
        write_from_trace(part, trace, baseline, Evidence(), replay.gaps)
        if self._symptoms <= self._symptoms_in_new(baseline, evidence, position):
            self._keep(steps, baseline, evidence)

    def _symptoms_in_new(self, baseline: Path, evidence: Evidence, step: int) -> Symptoms:
        """Runs the new build, and returns how it differs from a baseline in one step."""
        judged, study = self._folder / "judged.jsonl", Study()
        save_with_evidence(baseline, evidence, judged)
        rules = self._draft.rules(self._lines)
        self._runs += 1
        result = self._runner.run(self._runner.load(judged), self._new, rules, self._folder / "new.trace.jsonl", study)
        result.allows_additions = self._runner.settings.allow_additions
        allowed = {(each.place, each.change) for each in result.differences}
        allowed -= {(each.place, each.change) for each in result.failing()}
        mismatches = (each.mismatch for each in study.observations if each.step == step)
        return frozenset(
            (
                selector_for(each.place) if each.place else "",
                literal(each.new) if each.change == "status" else each.change,
            )
            for each in mismatches
            if not (each.place and (selector_for(each.place), each.change) in allowed)
        )

    def _keep(self, steps: list[int], baseline: Path, evidence: Evidence) -> None:
        """Makes these steps the best so far, and writes them."""
        save_with_evidence(baseline, evidence, self._goal.out)
        self._best = steps
        self._say(
            f"{self._goal.out} now has {plural(len(steps), 'step')}, after {self._runs} of {self._goal.budget} runs"
        )

    def account(self, capture: Path, is_smallest: bool) -> str:
        """Returns what to tell the user at the end."""
        goal, kept = self._goal, [self._original[step - 1] for step in self._best]
        places = ", ".join(sorted({place for place, _ in self._symptoms if place})) or "its answer"
        lines = [
            f"Wrote {goal.out}: {plural(len(kept), 'step')} of {capture} ({ranges(kept)}), as the old build answers.",
            f"The new build differs at step {self._best.index(self._step) + 1}, once step {goal.step}, in {places}.",
        ]
        if is_smallest:
            lines.append(
                f"No single step can be dropped. That took {self._runs} of the {goal.budget} runs of --budget."
            )
        else:
            lines.append(f"The {goal.budget} runs of --budget are spent. Shrink {goal.out} again to go on.")
        if self._failures:
            lines.append(f"A build failed in {len(self._failures)} of the tries; the last was {self._failures[-1]}")
        if self._lines and not goal.save_rules:
            lines.append(
                "The old build has noise. If these steps show any, use `compare`, or shrink with --save-rules."
            )
        return "\n".join(lines)
