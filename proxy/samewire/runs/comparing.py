"""Runs that judge a new build against the old one: from settings to builds, and on to a finished result."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from samewire import builds, state
from samewire.builds import Build, Given, Progress
from samewire.model.errors import Unverified
from samewire.model.results import Result, Step
from samewire.rules import Rules
from samewire.runs import STATE_NEEDS_COMMANDS, run
from samewire.runs.rerun import compare_command
from samewire.settings import CompareSettings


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
        both = _builds(settings, old, new)
        with state.opened(settings.state) as sources:
            runner = builds.Runner(settings, environ, at=at, progress=progress, sources=sources)
            result = builds.compare(capture, *both, runner, settings)
        if not old and not new:
            result.rerun = compare_command(settings, environ)
        return result

    return run(settings, judge)


def shrink(settings: CompareSettings, environ: Mapping[str, str], goal: builds.Goal, say: Callable[[str], None]) -> str:
    """Shrinks the capture, and returns what to tell the user. `say` is told of each better result."""
    if not settings.capture:
        raise Unverified("no capture: give a file or SAMEWIRE_CAPTURE")
    both = _builds(settings)
    with state.opened(settings.state) as sources:
        return builds.shrink(settings.capture, goal, *both, builds.Runner(settings, environ, sources=sources), say)


def _builds(
    settings: CompareSettings, old: Sequence[Given] = (), new: Given | None = None
) -> tuple[list[Build], Build]:
    """Without `--new`, the new build is the candidate of a replay: `--start`, or else `--target`."""
    if settings.new and settings.start:
        raise Unverified("--new and --start both name the new build; give one of them")
    old_builds = builds.builds_of([*settings.old, *old], "the old build", settings.runs)
    if not old_builds:
        raise Unverified("no old build: give --old, or the option replay_old")
    has_old_command = any(build.command for build in old_builds)
    if has_old_command and not (new or settings.new or settings.start):
        raise Unverified("no new build: --target is where the old build's command listens, so give --new")
    new = new or settings.new or settings.start or settings.target
    if not new:
        raise Unverified("no new build: give --new, or the option replay_start or replay_target")
    new_build = builds.builds_of([new], "the new build")[0]
    if settings.state and any(build.url or build.start for build in (*old_builds, new_build)):
        raise Unverified(STATE_NEEDS_COMMANDS)
    return old_builds, new_build
