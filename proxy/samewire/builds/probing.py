"""`--probe`: runs the old build on a baseline with probes, until those stand where they spoil no later step."""

from dataclasses import replace
from pathlib import Path

from samewire.baseline import Evidence
from samewire.builds.old_side import OldSide, Standard
from samewire.builds.runner import Build, Runner
from samewire.events import UNREACHED
from samewire.judge.offline import admitted
from samewire.model.phrases import plural, some
from samewire.probes import Probe, choose, postpone, write_with_probes
from samewire.replayer.scheduler import GIVEN_UP

_PATIENT_RUNS, _MAX_RUNS = 4, 12


class ProbedSide(OldSide):
    """Making one chooses the probes, and runs the old build until they have found their places."""

    def __init__(self, runner: Runner, folder: Path, recorded: Standard, build: Build) -> None:
        """`recorded` is what the old build showed without probes."""
        reader, self._plan = admitted(recorded.baseline, allow_best_effort=True)
        self._recorded, self._spoiled = recorded.evidence, dict[int, str]()
        self._chosen, late, self._notes = choose(reader, self._plan, recorded.evidence)
        first_places, unanswered = [probe.before for probe in self._chosen], list[Probe]()
        for run in range(1, _MAX_RUNS + 1):
            write_with_probes(reader, self._plan, self._chosen, unanswered, late, folder / "probes.jsonl")
            super().__init__(runner, folder, folder / "probes.jsonl", replace(build, name=f"{build.name}, with probes"))
            silent = self._unanswered()
            if run == _MAX_RUNS or not (self._postpone(unanswered + silent, in_haste=run >= _PATIENT_RUNS) or silent):
                break
            unanswered += silent
        self._add_notes(unanswered, first_places)

    @property
    def evidence(self) -> Evidence:
        """How much the old build reproduced is known from the runs without probes."""
        kept = {name: getattr(self._recorded, name) for name in ("reproduced", "lost", "causes")}
        return super().evidence.replace(probe_notes=tuple(self._notes), **kept)

    def _probe_at(self, step: int) -> Probe:
        return self._chosen[self.steps[step - 1].first_number - self._plan.steps - 1]

    def _errors(self) -> dict[int, str]:
        """Returns the steps that got no answer in the last run, each with the reason."""
        return {each.step: each.mismatch.new for each in self.first.observations if each.mismatch.change == "errored"}

    def _unanswered(self) -> list[Probe]:
        """Returns the probes that got no answer, up to the point at which the build was gone."""
        errors, signs = self._errors(), (UNREACHED, GIVEN_UP)
        gone = (step for step, why in errors.items() if why.startswith(signs) or not self._is_probe(step))
        last = min(gone, default=0)  # a build that is dying may still take the next connection, which is not to blame
        return [self._probe_at(step) for step in errors if not last or (step < last and step - 1 not in errors)]

    def _is_probe(self, step: int) -> bool:
        return bool(self.steps[step - 1].probe)

    def _postpone(self, unsent: list[Probe], *, in_haste: bool) -> bool:
        """Postpones the probes that did harm in the last run. Returns whether there were any."""
        departures, unstable = self.first.departures, self._recorded.unstable
        errors = self._errors() if self._unanswered() else {}  # those may have brought the build down
        refused = {self._probe_at(step): each.what for step, each in departures.items() if self._is_probe(step)}
        failed = ((self.steps[step - 1], each.what) for step, each in departures.items() if step not in errors)
        self._spoiled = {step.first_number: how for step, how in failed if not step.probe and step.id not in unstable}
        sent = [probe for probe in self._chosen if probe not in unsent]
        return postpone(sent, refused, self._spoiled, self._plan.steps + 1, in_haste=in_haste)

    def _add_notes(self, unanswered: list[Probe], first_places: list[int]) -> None:
        if names := [f"{probe.change.request.label} {probe.change.words}" for probe in unanswered]:
            self._notes.append(f"Left out, since they were not sent or the old build gave no answer: {some(names)}.")
        if moved := sum(probe.before != first for probe, first in zip(self._chosen, first_places, strict=True)):
            self._notes.append(f"Postponed so as to spoil no step, and so perhaps weaker: {plural(moved, 'probe')}.")
        limited = (step for step, each in self.first.departures.items() if "became a refusal (429" in each.what)
        if labels := sorted({self.steps[step - 1].label for step in limited if self._is_probe(step)}):
            self._notes.append(f"Not tested in full, since probes met a rate limit: {some(labels)}.")
        if weakened := sorted({probe.change.request.label for probe in self._chosen if probe.before in self._spoiled}):
            self._notes.append(f"Probed after other probes had made the recorded request fail: {some(weakened)}.")
