"""One run, from settings to a finished result: what the API, the command and the addon have in common.

Nothing here prints, or touches signals or logging.
"""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from samewire import replayer, reports, state
from samewire.capture import Reader
from samewire.capture.outputs import TRACE, prepare_output, same_file
from samewire.config.reading import ConfigFile, S
from samewire.judge import Terms, offline
from samewire.judge.verdict.additions import allow_additions
from samewire.model.errors import Unverified
from samewire.model.results import EXIT_CODES, Result, Step
from samewire.replayer.processes import Launch
from samewire.reports.coverage import coverage
from samewire.reports.latency import query_growth
from samewire.reports.openapi import read_operations
from samewire.rules import Rules, load_rules
from samewire.rules.files import refuse_mistakes
from samewire.runs.report_files import ReportFiles
from samewire.runs.rerun import command_of_trace, replay_command
from samewire.settings import COMMANDS, REPORTS, DiffSettings, ReplaySettings
from samewire.settings.declaring import build

__all__ = ["abandon", "configured", "diff", "replay", "run"]

STATE_NEEDS_COMMANDS = (
    "--state needs builds that are commands, so that samewire can start each on a copy of the data; "
    "a running instance has its own"
)


def configured(settings: S, path: Path | None, environ: Mapping[str, str], without: Collection[str] = ()) -> S:
    """Adds what a samewire.yaml says, apart from some keys. A rule file of that name is left alone."""
    if not path or any(same_file(path, rules) for rules in settings.rules):
        return settings
    file = ConfigFile(path, environ)
    if settings.target and not (settings.start or hasattr(settings, "old") or "target" in file.names):
        without = (*without, *COMMANDS, "state")  # `replay --target URL` alone names a build that is running
    settings = file.fill(settings, without)
    try:
        refuse_mistakes([file])
    except Unverified as error:
        ReportFiles(settings).abandon(error)
        raise
    return settings


def replay(
    settings: ReplaySettings,
    environ: Mapping[str, str],
    *,
    at: Callable[[Step], object] | None = None,
    progress: Callable[[int, int], None] | None = None,
    start: Callable[[], AbstractContextManager[str]] | None = None,
) -> Result:
    """Replays the capture to a candidate, and reports. `start` gives the candidate if the settings name none."""

    def judge(capture: Path, rules: Rules) -> Result:
        if not (settings.target or settings.start or start):
            raise Unverified(
                "no target: give --target, the option replay_target or SAMEWIRE_TARGET; or give --start, which runs one"
            )
        if settings.trace:
            if same_file(settings.trace, capture):
                raise Unverified(f"{capture}: the trace would overwrite the capture")
            prepare_output(settings.trace, TRACE)
        replay = replayer.Replay(capture, environ, allow_best_effort=settings.allow_best_effort)
        if settings.state and not settings.start:
            raise Unverified(STATE_NEEDS_COMMANDS)
        launch = Launch(folder=settings.folder)
        replay.set_up(settings, launch)
        with state.opened(settings.state) as sources:
            result = replay.run(settings, rules, sources=sources, start=start, at=at, progress=progress, launch=launch)
        if settings.start:
            result.seconds = dict(replay.stopwatch.seconds)
        if settings.target or not start:
            result.rerun = replay_command(settings, environ)
        return result

    return run(settings, judge)


def diff(settings: DiffSettings, trace: Path) -> Result:
    """Judges the trace of an earlier replay, and reports."""

    def judge(capture: Path, rules: Rules) -> Result:
        result = offline.diff(capture, trace, rules, allow_best_effort=settings.allow_best_effort)
        result.rerun = command_of_trace(settings, Terms(**Reader(trace).header.trace))
        return result

    return run(settings, judge)


def abandon(given: Mapping[str, Any], error: BaseException) -> None:
    """Writes `unverified` to the report files that are named among settings which could not be read."""
    texts = {name: given.get(name) for name in ("capture", "rules", *REPORTS)}
    ReportFiles(build(DiffSettings, texts, {})).abandon(error)


def run(settings: DiffSettings, judge: Callable[[Path, Rules], Result]) -> Result:
    """Calls `judge` with the capture and the rules, completes its result, and writes the reports."""
    files, began = ReportFiles(settings), time.monotonic()
    try:
        files.empty()
        if not settings.capture:
            raise Unverified(
                "no capture: give a file, the option replay_capture or SAMEWIRE_CAPTURE, or run `samewire init`"
            )
        descriptions = {str(settings.openapi): read_operations(settings.openapi)} if settings.openapi else {}
        result = judge(settings.capture, load_rules(settings.rules))
        if settings.allow_additions:
            allow_additions(result)
        _add_dates(result, settings.capture)
        result.coverage = coverage(result, descriptions)
        result.rule_files = result.rule_files or [str(path) for path in settings.rules]
        result.slowdowns = reports.slowdowns(result)
        result.query_growth = query_growth(result.steps)
        _apply_thresholds(result, settings)
        if result.seconds:
            result.seconds["other"] += time.monotonic() - began - sum(result.seconds.values())
        files.write(result)
    except BaseException as error:
        files.abandon(error)
        raise
    return result


def _add_dates(result: Result, capture: Path) -> None:
    """A trace says when its replay began. One that was not kept is of the replay that has just ended."""
    result.recorded_at = Reader(capture).header.started
    is_kept = bool(result.trace) and Path(result.trace).is_file()
    result.replayed_at = Reader(Path(result.trace)).header.started if is_kept else time.time()


def _apply_thresholds(result: Result, settings: DiffSettings) -> None:
    """Lets the `--fail-on-...` flags fail a run that would pass. One that has failed keeps its own verdict."""
    if EXIT_CODES[result.verdict]:
        return
    factor, unused = settings.fail_on_slowdown, result.unused_rules()
    slower = [each.label for each in result.slowdowns if each.live_seconds >= factor * each.recorded_seconds]
    most = settings.fail_on_queries
    busier = [each.label for each in result.query_growth if each.live >= most * each.recorded]
    if most and not any(step.recorded_statements and step.live_statements for step in result.steps):
        reason = "--fail-on-queries has nothing to compare: it needs both builds to run on PostgreSQL, under --state"
        result.verdict, result.reason = "unverified", reason
    elif most and busier:
        result.verdict, result.reason = "diverged", f"at least {most:g} times the statements: {', '.join(busier)}"
    elif factor and slower:
        result.verdict, result.reason = "diverged", f"at least {factor:g} times slower: {', '.join(slower)}"
    elif settings.fail_on_unused_rules and unused:
        sources = ", ".join(rule.source for rule in unused)
        result.verdict, result.reason = "unverified", f"unused rules, which forgave nothing: {sources}"
