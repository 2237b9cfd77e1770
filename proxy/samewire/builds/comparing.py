"""`compare`, from the checks before the first run to the result."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from samewire.baseline import save_as_trace_of, save_with_evidence
from samewire.builds.cache import Cache
from samewire.builds.confirming import Confirmation
from samewire.builds.old_side import OldSide, Standard
from samewire.builds.probing import ProbedSide
from samewire.builds.runner import Build, Runner
from samewire.builds.saving import check_outputs, save_rules
from samewire.events import UNREACHED
from samewire.judge.offline import diff
from samewire.judge.verdict import old_runs
from samewire.judge.verdict.additions import allow_additions
from samewire.model.errors import Unverified
from samewire.model.phrases import plural, some
from samewire.model.results import Difference, Result
from samewire.replayer.origins import split_origin
from samewire.rules import Rules, load_rules
from samewire.settings import CompareSettings

_FirstRun = Callable[[Path], OldSide]  # runs the old build once, with its files in that folder


class _Files(NamedTuple):
    """Where a judgement keeps what `diff` needs to repeat it."""

    baseline: Path
    noise: Path
    trace: Path


def compare(capture: Path, old: Sequence[Build], new: Build, runner: Runner, settings: CompareSettings) -> Result:
    """Judges the new build against the old.

    The result names the baseline as its capture, and the inferred rules among its rule files. Those that were not to be
    saved stay in a temporary folder if there is a difference to look into, or a trace or a page that needs them.
    """
    if settings.probe and not all(build.restarts for build in (*old, new)):
        raise Unverified(
            "--probe sends writes that nobody recorded, so it needs builds that samewire starts itself: "
            "give a command or git:REF for each, and no running instance"
        )
    _check_builds(old, new)
    if settings.until and settings.save_capture:
        raise Unverified("--save-capture does not go with --until: that capture would pass without its later steps")
    check_outputs([capture, *settings.rules], settings.save_capture, settings.save_rules, settings.trace)
    with tempfile.TemporaryDirectory(prefix="samewire-") as scratch:
        experiment = _Experiment(capture, old, new, Path(scratch))
        if settings.probe and not runner.load(capture).plan.has_probes:
            return experiment.with_probes(runner, settings)
        return experiment.run(runner, settings)


class _Experiment:
    def __init__(self, capture: Path, old: Sequence[Build], new: Build, scratch: Path) -> None:
        self._capture, self._old, self._new, self._scratch = capture, old, new, scratch
        self._standard: Standard | None = None  # of the last experiment

    def run(self, runner: Runner, settings: CompareSettings, first_run: _FirstRun | None = None) -> Result:
        """Runs the old build, unless the cache has what that showed, and then judges the new one."""
        capture, old, new, folder = self._capture, self._old, self._new, Path(tempfile.mkdtemp(dir=self._scratch))
        cache = Cache(capture, old, new, runner, settings)
        if cached := cache.find(folder):
            with suppress(_Outdated):
                self._standard = cached
                return _Judgement(runner, settings, cached, cache).of(capture, old[-1], new)
            if not runner.sources:  # a fresh baseline would have whatever the new build has done to the data
                raise Unverified(
                    "the old build no longer answers as cached, and without --state that may come from data which the "
                    "new build left behind. The entry is removed: reset the data, and run again"
                )
        side = first_run(folder) if first_run else OldSide(runner, folder, capture, old[0])
        if len(old) > 1 and _is_enough(side, settings):
            side.run_again(old[1:])
        if not _is_enough(side, settings):
            return _too_little(capture, side, settings)
        self._standard = side.standard
        cache.keep(side.standard)
        result = _Judgement(runner, settings, side.standard, cache).of(capture, old[-1], new)
        result.missing = side.missing or result.missing
        return result

    def with_probes(self, runner: Runner, settings: CompareSettings) -> Result:
        """Runs the experiment as it is, and again with probes between its steps.

        The second result has all the steps, and so it is the one to report. But a probe that both builds accept changes
        the data, which could hide a difference. So the first must pass too.
        """
        whole = runner.without_until()
        unsaved = replace(settings, probe=False, until=0, trace=None, html=None, save_capture=None, save_rules=None)
        plain = self.run(whole, unsaved)
        if plain.verdict == "unverified":
            return _saved(plain, settings) if plain.differences else plain
        recorded = self._standard
        assert recorded
        with ExitStack() as cleanup:
            if plain.differences:
                cleanup.callback(shutil.rmtree, Path(plain.trace).parent)
            probed = self.run(runner, settings, lambda folder: ProbedSide(whole, folder, recorded, self._old[0]))
            if plain.failing() and not (probed.failing() or settings.until):
                cleanup.pop_all()
                if probed.temporary:
                    shutil.rmtree(probed.temporary)
                plain.warnings.append("the probes showed no difference, so this is the report without them")
                return _saved(plain, settings)
        seen = {each.id for each in plain.differences}
        for difference in probed.differences:
            own = "" if difference.candidate == UNREACHED else difference.probe
            difference.probe = "" if difference.id in seen else own or _after_probe(probed, difference)
        if hidden := 0 if settings.until else len(seen - {each.id for each in probed.differences}):
            probed.warnings.append(f"a run without --probe also shows {plural(hidden, 'other difference')}")
        return probed


def _after_probe(result: Result, difference: Difference) -> str:
    """Names the likely causes of a difference that follows from others."""
    wrote = [each for each in result.differences if each.is_grave and not each.labels[0].startswith("GET ")]
    died = [each for each in result.differences if each.change == "errored"][:1]
    steps = sorted(each.steps[0] for each in wrote + died if each.steps[0] < difference.steps[0])
    return f"after {some([f'step {number}' for number in steps]) or 'earlier probes'}"


def _saved(plain: Result, settings: CompareSettings) -> Result:
    """Makes the files that were to be saved those of the result without probes."""
    saved = (settings.save_capture, settings.save_rules, settings.trace)
    for file, out in zip((plain.capture, plain.rule_files[-1], plain.trace), saved, strict=True):
        if out:
            shutil.copy(file, out)
    return plain


class _Outdated(Exception):
    """The new build differs from a cached baseline only where the old one now does too. So it takes a fresh one."""


class _Judgement:
    """Judges the new build by what the old one answered, and confirms a difference."""

    def __init__(self, runner: Runner, settings: CompareSettings, standard: Standard, cache: Cache) -> None:
        self._runner, self._settings, self._standard, self._cache = runner, settings, standard, cache

    def of(self, capture: Path, old: Build, new: Build) -> Result:
        settings = self._settings
        with ExitStack() as cleanup:
            kept = Path(tempfile.mkdtemp(prefix="samewire-"))
            cleanup.callback(shutil.rmtree, kept)
            baseline = settings.save_capture or kept / f"old-{capture.name.removesuffix('.gz')}"
            files = _Files(
                baseline, settings.save_rules or kept / "noise.yaml", settings.trace or kept / "new.trace.jsonl"
            )
            self._save(files)
            rule_files = [*settings.rules, files.noise]
            replay, rules = self._runner.load(baseline), load_rules(rule_files)
            result = self._runner.run(replay, new, rules, files.trace)
            is_cached, may_confirm = self._standard.is_cached, settings.confirm and old.restarts and new.restarts
            if result.verdict == "diverged" and result.symptoms and (may_confirm or is_cached):
                confirmation = Confirmation(self._runner, replay, rules, result, is_cached=is_cached)
                confirmation.run(old, new if may_confirm else None, settings.confirm, self._standard.baseline.parent)
                result = self._confirmed(confirmation, result, files, rules)
            else:
                _hint_at_chance(result)
            _add_noise(result, self._standard, files.noise)
            result.warnings += self._cache.warnings
            if result.differences or settings.trace or settings.html:
                result.rule_files = [str(path) for path in rule_files]
                if any(path.is_relative_to(kept) for path in files):
                    result.temporary = str(kept)
                    cleanup.pop_all()
            else:  # the temporary files go, so the result must not point into them
                result.capture, result.trace = str(capture), ""
                result.steps = [replace(step, line=0) for step in result.steps]
                result.rules = [
                    use._replace(source="inferred") if str(kept) in use.source else use for use in result.rules
                ]
        return result

    def _save(self, files: _Files) -> None:
        baseline, evidence, lines, _ = self._standard
        save_with_evidence(baseline, evidence, files.baseline)
        save_rules(lines, files.noise, evidence.rare.values())

    def _confirmed(self, confirmation: Confirmation, first: Result, files: _Files, rules: Rules) -> Result:
        """Returns the result after confirming. New noise goes into the files, so that `diff` gives the same.

        It stays out of the cache: a 500 that the old build once gave would excuse a later build that always does.
        """
        result, doubts = first, confirmation.doubts
        if doubts.has_aged():
            self._cache.forget()
            if all(map(doubts.has_moved, doubts.remaining())):
                raise _Outdated
        if noise := confirmation.noise():
            evidence, run = self._standard.evidence, confirmation.run_to_report()
            self._standard = self._standard._replace(evidence=evidence.replace(rare=evidence.rare | noise))
            self._save(files)
            save_as_trace_of(self._runner.load(files.baseline).digest, Path(run.trace), files.trace)
            result = diff(files.baseline, files.trace, rules, allow_best_effort=True)
            if self._settings.allow_additions:
                allow_additions(result)
            result.warnings = list(dict.fromkeys(result.warnings + run.warnings))
        confirmation.add_to(result)
        return result


def _check_builds(old: Sequence[Build], new: Build) -> None:
    """Refuses an instance that is named twice, since a second replay would meet what the first has written."""
    urls = [split_origin(build.url) for build in (*old, new) if build.url]
    if len(set(urls)) < len(urls):
        raise Unverified("--old and --new name one instance twice; each run needs its own, in the same starting state")


def _is_enough(side: OldSide, settings: CompareSettings) -> bool:
    return bool(side.reproduced) and side.evidence.reproduced >= settings.min_reproduced


def _too_little(capture: Path, side: OldSide, settings: CompareSettings) -> Result:
    """Returns the result when the old build reproduced too little. Agreement on refusals would prove nothing."""
    evidence = side.evidence
    if not side.tried:
        reason = f"{capture}: no step was compared"
    elif not side.reproduced:
        reason = "the old build reproduced none of the steps"
    else:
        needed = f"--min-reproduced is {settings.min_reproduced:g}"
        reason = f"the old build reproduced only {evidence.reproduced:g}% of the steps, and {needed}"
    result = Result("unverified", str(capture), f"{reason}; the new build was not run")
    result.steps, result.missing = side.steps, side.missing
    result.old_runs = old_runs.summary(evidence, side.steps)
    return result


def _add_noise(result: Result, standard: Standard, noise: Path) -> None:
    """Lists the inferred rules. If the new build happens not to need one, that is no fault of the user's."""
    assert result.old_runs, "the baseline has the evidence"
    result.old_runs.noise = standard.lines + result.old_runs.noise
    result.old_runs.is_cached = standard.is_cached
    result.rules = [use._replace(shipped=True) if use.source.startswith(f"{noise}:") else use for use in result.rules]


def _hint_at_chance(result: Result) -> None:
    """Adds a hint to each changed order that was not confirmed. No other noise is so often the same in a few runs."""
    assert result.old_runs, "the baseline has the evidence"
    runs = plural(result.old_runs.runs, "run")
    for difference in result.differences:
        if difference.change == "order":
            difference.hints.append(
                f"the old build may have kept this order by chance; more than {runs} of it would tell"
            )
