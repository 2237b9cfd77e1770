"""Runs that judge a new build against the old one: from settings to builds, and on to a finished result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from samewire import builds, state
from samewire.builds import Build, Given, Progress, Trees
from samewire.model.errors import Unverified
from samewire.model.results import Result, Step
from samewire.rules import Rules
from samewire.runs import STATE_NEEDS_COMMANDS, run
from samewire.runs.rerun import compare_command
from samewire.settings import REPORTS, CompareSettings


def compare(
    settings: CompareSettings,
    environ: Mapping[str, str],
    *,
    at: Callable[[Step], object] | None = None,
    progress: Progress | None = None,
    old: Sequence[Given] = (),
    new: Given | None = None,
) -> Result:
    """Compares the builds, and reports. `old` and `new` give the builds that the settings do not name."""

    def judge(capture: Path, _: Rules) -> Result:
        with Trees(settings) as trees:
            old_builds, new_build = _builds(settings, trees, old, new)
            warnings = _sameness(settings, trees, old_builds[0], new_build)
            with state.opened(settings.state) as sources:
                runner = builds.Runner(settings, environ, at=at, progress=progress, sources=sources)
                result = builds.compare(capture, old_builds, new_build, runner, settings)
        result.warnings += warnings
        result.seconds, result.commits = runner.seconds, (old_builds[0].commit, new_build.commit)
        if not old and not new:
            has_probes = any(step.probe for step in result.steps)  # or else its steps are numbered without them
            result.rerun = compare_command(replace(settings, probe=settings.probe and has_probes), environ)
        return result

    return run(settings, judge)


def bisect(
    settings: CompareSettings, environ: Mapping[str, str], *, progress: Progress | None, good: str, bad: str, step: int
) -> Result:
    """Finds the first commit after `good` that shows a difference of `bad`, and reports on that one."""

    def judge(capture: Path, _: Rules) -> Result:
        with Trees(settings) as trees:
            old = builds.builds_of([f"git:{good}"], "the good commit", settings.runs, trees)
            (new,) = builds.builds_of([f"git:{bad}"], "the bad commit", 1, trees)
            with state.opened(settings.state) as sources:
                runner = builds.Runner(settings, environ, progress=progress, sources=sources)
                result = builds.bisect(capture, old, new, step, trees, runner, settings)
        result.seconds = runner.seconds
        return result

    return run(settings, judge)


def shrink(settings: CompareSettings, environ: Mapping[str, str], goal: builds.Goal, say: Callable[[str], None]) -> str:
    """Shrinks the capture, and returns what to tell the user. `say` is told of each better result."""
    if not settings.capture:
        raise Unverified("no capture: give a file or SAMEWIRE_CAPTURE")
    with Trees(settings) as trees:
        both = _builds(settings, trees)
        with state.opened(settings.state) as sources:
            return builds.shrink(settings.capture, goal, *both, builds.Runner(settings, environ, sources=sources), say)


def _builds(
    settings: CompareSettings, trees: Trees, old: Sequence[Given] = (), new: Given | None = None
) -> tuple[list[Build], Build]:
    """Without `--new`, the new build is the candidate of a replay: `--start`, or else `--target`."""
    olds = [*settings.old, *old]
    if not olds and not (settings.start or settings.new.startswith("git:")):
        raise Unverified("no old build: give --old, or else --start or `start` in samewire.yaml, to take it from git")
    olds = olds or [f"git:{trees.repository.branch_point()}"]
    old_builds = builds.builds_of(olds, "the old build", settings.runs, trees)
    if any(build.tree for build in old_builds) and not (new or settings.new or settings.start):
        raise Unverified("no new build: give --new, or --start for the working tree")
    new = new or settings.new or settings.start or settings.target
    if not new:
        raise Unverified("no new build: give --new, or the option replay_start or replay_target")
    (new_build,) = builds.builds_of([new], "the new build", 1, trees)
    if settings.new and "start" in settings.given and not any(each.commit for each in (*old_builds, new_build)):
        raise Unverified("--new and --start both name the new build; give one of them")
    if settings.state and any(build.url or build.start for build in (*old_builds, new_build)):
        raise Unverified(STATE_NEEDS_COMMANDS)
    return old_builds, new_build


def _sameness(settings: CompareSettings, trees: Trees, old: Build, new: Build) -> list[str]:
    """Warns if both builds are one commit. Unless the user asked for just that, its pass would mean nothing."""
    if not old.commit or not (new.commit or new.command == settings.start != ""):
        return []
    if old.commit != (new.commit or trees.repository.commit("HEAD")):
        return []
    outputs = (getattr(settings, name) for name in (*REPORTS, "trace", "save_rules", "save_capture", "cache"))
    changes = [] if new.commit else trees.repository.uncommitted(filter(None, outputs))
    if not all(line.startswith("??") for line in changes):
        return []
    same = f"the old and the new build are the same commit, {old.commit[:7]}"
    if not new.commit:
        same += ", and only untracked files are new" if changes else ", and nothing is uncommitted"
    if not changes and "old" not in settings.given:
        raise Unverified(f"{same}. To judge that commit, give --old git:HEAD~1; for a trial run, --old git:HEAD")
    return [same]
