"""`compare`, from the checks before the first run to the result."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from samewire.baseline import save_with_evidence
from samewire.builds.old_side import OldSide
from samewire.builds.runner import Build, Runner
from samewire.builds.saving import check_outputs, save_rules
from samewire.judge.verdict import old_runs
from samewire.model.errors import Unverified
from samewire.model.phrases import plural
from samewire.model.results import Result
from samewire.replayer.origins import split_origin
from samewire.rules import load_rules
from samewire.settings import CompareSettings


def compare(capture: Path, old: Sequence[Build], new: Build, runner: Runner, settings: CompareSettings) -> Result:
    """Judges the new build against the old.

    The result names the baseline as its capture, and the inferred rules among its rule files. Those that were not to be
    saved stay in a temporary folder if there is a difference to look into, or a trace that needs them.
    """
    _check_builds(old, new)
    if settings.until and settings.save_capture:
        raise Unverified("--save-capture does not go with --until: that capture would pass without its later steps")
    check_outputs([capture, *settings.rules], settings.save_capture, settings.save_rules, settings.trace)
    with tempfile.TemporaryDirectory(prefix="samewire-") as scratch, ExitStack() as cleanup:
        side = OldSide(runner, Path(scratch), capture, old[0])
        if len(old) > 1 and _is_enough(side, settings):
            side.run_again(old[1:])
        if not _is_enough(side, settings):
            return _too_little(capture, side, settings)

        kept = Path(tempfile.mkdtemp(prefix="samewire-"))
        cleanup.callback(shutil.rmtree, kept)
        baseline = settings.save_capture or kept / f"old-{capture.name.removesuffix('.gz')}"
        noise = settings.save_rules or kept / "noise.yaml"
        save_with_evidence(side.baseline, side.evidence, baseline)
        save_rules(side.lines, noise)
        rule_files, trace = [*settings.rules, noise], settings.trace or kept / "new.trace.jsonl"
        result = runner.run(runner.load(baseline), new, load_rules(rule_files), trace)
        _add_noise(result, side, noise)
        _hint_at_chance(result, len(old))
        if result.differences or settings.trace:
            result.rule_files = [str(path) for path in rule_files]
            if any(path.is_relative_to(kept) for path in (baseline, noise, trace)):
                cleanup.pop_all()
        else:
            result.capture, result.trace = str(capture), ""
    return result


def _check_builds(old: Sequence[Build], new: Build) -> None:
    """Refuses an instance that is named twice, since a second replay would meet what the first has written."""
    urls = [split_origin(build.url) for build in (*old, new) if build.url]
    if len(set(urls)) < len(urls):
        raise Unverified("--old and --new name one instance twice; each run needs its own, in the same starting state")


def _is_enough(side: OldSide, settings: CompareSettings) -> bool:
    return side.reproduced > 0 and side.evidence.reproduced >= settings.min_reproduced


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


def _add_noise(result: Result, side: OldSide, noise: Path) -> None:
    """Lists the inferred rules. If the new build happens not to need one, that is no fault of the user's."""
    assert result.old_runs, "the baseline has the evidence"
    result.old_runs.noise, result.missing = side.lines, side.missing or result.missing
    result.rules = [use._replace(shipped=True) if use.source.startswith(f"{noise}:") else use for use in result.rules]


def _hint_at_chance(result: Result, runs: int) -> None:
    """Adds a hint to each changed order. Of all noise, an order is the likeliest to be the same in every old run."""
    for difference in result.differences:
        if difference.change == "order":
            difference.hints.append(
                f"the old build may have kept this order by chance; more than {plural(runs, 'run')} of it would tell"
            )
