"""Runs both builds again after a difference, as `doubts` asks, and says what that showed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from samewire.builds.doubts import Doubts
from samewire.builds.runner import Build, Runner
from samewire.model.errors import Unverified
from samewire.model.results import Result, RuleLine, Shown, Symptom
from samewire.replayer import Replay
from samewire.rules import Rules

_LEFT_BEHIND = "the old build differs here ever since the new one first ran: did that leave data which is not reset?"
_NEW_NOISE = "the new build gave other values here when it ran again; if that is meant, write a rule such as `any uuid`"


class Confirmation:
    """The runs that follow the new build's first, which has differed."""

    def __init__(self, runner: Runner, baseline: Replay, rules: Rules, first: Result, *, is_cached: bool) -> None:
        assert first.old_runs, "the baseline has the evidence"
        self._runner, self._baseline, self._rules = runner, baseline, rules
        self._results = [first]  # of the new build
        self.doubts = Doubts(first.symptoms, first.old_runs.runs, is_cached=is_cached)
        self._warnings: list[str] = []

    def run(self, old: Build, new: Build | None, limit: int, folder: Path) -> None:
        """`folder` takes the traces. If a build fails now, the differences that were not yet cleared stand."""

        def run_old() -> list[Symptom]:
            name = f"the old build, to confirm a difference (run {self.doubts.old_runs + 1})"
            return self._run(replace(old, name=name), folder / "old.trace.jsonl").symptoms

        def run_new() -> list[Symptom]:
            assert new
            number = len(self._results) + 1
            name = f"the new build, to confirm a difference (run {number})"
            self._results.append(self._run(replace(new, name=name), folder / f"new-{number}.trace.jsonl"))
            return self._results[-1].symptoms

        try:
            self.doubts.settle(run_old, run_new if new else None, limit)
        except Unverified as error:
            if not self.doubts.remaining():
                raise
            self._warnings.append(f"confirming ended early: {error}")

    def _run(self, build: Build, trace: Path) -> Result:
        until = self._last_step(self.doubts.remaining() or self._results[0].symptoms)
        result = self._runner.run(self._baseline, build, self._rules, trace, until=until)
        if result.until != self._results[0].until:  # the calls and rows of a run that is cut short may be out of place
            result.symptoms = [each for each in result.symptoms if not each.may_be_late]
        return result

    def _last_step(self, symptoms: Sequence[Symptom]) -> int:
        """Returns how far a run must go to show these, or 0 for all the way. It cuts no stream short."""
        if any(each.may_be_late for each in symptoms):
            return 0
        last = max(each.step for each in symptoms)
        first = self._results[0]
        if first.writes:  # a run must get as far as the data, or else it seems to use some other
            last = max(last, min(filter(None, first.writes.by_step), default=len(first.steps)))
        for step in first.steps:
            if step.number <= last:
                last = max(last, step.open_until)
        return last

    def noise(self) -> dict[str, RuleLine]:
        """Returns the symptoms that the old build showed too, as the evidence holds them."""
        found = {}
        for symptom in (each for run in self.doubts.new for each in run):
            if name := self.doubts.noise_name(symptom):
                what = symptom.what if name == symptom.key else "another value of its type"
                comment = f"step {symptom.step}: in more runs, the old build showed this too"
                found[name] = RuleLine(symptom.label, symptom.place or "whole step", (what,), comment)
        return found

    def run_to_report(self) -> Result:
        """Returns the new build's first run that shows more than noise, or else its very first."""
        remaining = set(self.doubts.remaining())
        return next((each for each in self._results if not remaining.isdisjoint(each.symptoms)), self._results[0])

    def add_to(self, result: Result) -> None:
        """Says how often each build showed each difference, and names those that only other runs have."""
        doubts, reported = self.doubts, {each.spot for each in result.symptoms}
        new = [{each.spot for each in run if not doubts.noise_name(each)} for run in doubts.new]
        old = [{each.key for each in run} for run in doubts.old]
        for difference in result.differences if old else ():
            own = result.symptoms_of(difference)
            in_new = sum(any(each.spot in run for each in own) for run in new)
            in_old = sum(any(each.key in run for each in own) for run in old)
            if own:
                difference.shown = Shown(in_new, len(new), in_old, doubts.old_runs)
            if any(doubts.has_moved(each) and each.key in old[-1] and not each.is_pinned for each in own):
                difference.hints.append(_LEFT_BEHIND)
            spots = {each.spot for each in own if each.change == "changed"}
            if {each.key for run in doubts.new for each in run if each.spot in spots} - {each.key for each in own}:
                difference.hints.append(_NEW_NOISE)
        others = dict.fromkeys(
            f"another run of the new build also differed at step {each.step}: {each.place} {each.what}"
            for each in doubts.remaining()
            if each.spot not in reported
        )
        result.warnings += [*list(others)[:10], *self._warnings]
