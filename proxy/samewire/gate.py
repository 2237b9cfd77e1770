"""A run as a process: progress on stderr, the report on stdout, the verdict as the exit code.

`samewire replay` and `mitmdump -s addons/replay.py` both end up here, so they cannot disagree.
"""

import contextlib
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from samewire import runs
from samewire.exits import say
from samewire.model.errors import Unverified
from samewire.model.phrases import plural
from samewire.model.results import EXIT_CODES, Result
from samewire.settings import REPORTS, CompareSettings, ReplaySettings
from samewire.settings.declaring import declared, from_options

PROGRESS_AFTER = 0.5  # seconds: a shorter replay needs no bar, and does not pay for importing one
COLOURS = {"verified": 32, "best-effort": 33, "diverged": 31, "unverified": 33}


def replay(settings: ReplaySettings) -> int:
    """Replays, prints the report, and returns the exit code."""
    with _progress(sys.stderr.isatty() and settings.log_format == "text") as progress:
        result = runs.replay(settings, os.environ, progress=progress)
    _log_verdict("replayed", result, settings)
    return announce(result)


def compare(settings: CompareSettings, run_instead: Callable[..., Result] | None = None) -> int:
    """Compares two builds, prints the report, and returns the exit code. Each run is named on stderr as it begins.

    `run_instead` takes the place of `comparing.compare`, as `bisect` does.
    """
    from samewire.runs import comparing

    current_run = "", 0

    def advance(run: str, done: int, total: int) -> None:
        nonlocal current_run
        if (run, total) != current_run:
            current_run = run, total
            _log_run(run, total, settings)
        if show_bar:
            show_bar(done, total)

    with _progress(sys.stderr.isatty() and settings.log_format == "text") as show_bar:
        result = (run_instead or comparing.compare)(settings, os.environ, progress=advance)
    _log_verdict("compared", result, settings)
    return announce(result)


def _log_run(run: str, steps: int, settings: ReplaySettings) -> None:
    if settings.log_format == "json":
        from samewire import logs

        logs.get("json").info("replaying" if steps else "setting up", build=run, steps=steps)
    elif steps:
        say(f"samewire: replaying {plural(steps, 'step')} to {run}", sys.stderr)
    else:
        say(f"samewire: setting up {run}", sys.stderr)


def _log_verdict(event: str, result: Result, settings: ReplaySettings) -> None:
    if settings.log_format == "json":  # as text, the report says the same
        from samewire import logs

        logs.get("json").info(event, capture=result.capture, verdict=result.verdict, **result.counts())


def replay_in_mitmdump(options: Any) -> int:
    """Replays with the settings that mitmdump's options hold, or compares if they name an old build."""
    try:
        settings = from_options(options, CompareSettings, os.environ)
        settings = runs.configured(settings, settings.config, os.environ)
        _refuse_unused_options(settings)
    except Unverified as error:
        runs.abandon({name: getattr(options, f"replay_{name}") for name in ("capture", "rules", *REPORTS)}, error)
        raise
    settings = replace(settings, confdir=Path(options.confdir).expanduser())
    return compare(settings) if settings.old else replay(settings)


def _refuse_unused_options(settings: CompareSettings) -> None:
    """An option of `compare` without an old build would be ignored, and the gate would be another than was meant."""
    of_replay = {setting.name for setting in declared(ReplaySettings)}
    for setting in declared(CompareSettings):
        is_set = settings.given.get(setting.name, setting.default) != setting.default
        if is_set and not settings.old and setting.name not in of_replay:
            raise Unverified(f"replay_{setting.name} needs an old build: set replay_old")


def announce(result: Result) -> int:
    """Prints the report, in colour on a terminal, and returns the exit code."""
    report = result.report
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        headings = r"(?m)^[0-9]+\. [A-Z]+|^Verdict: [a-z-]+"
        report = re.sub(headings, rf"\033[1;{COLOURS[result.verdict]}m\g<0>\033[0m", report)
    say(report)
    return EXIT_CODES[result.verdict]


@contextlib.contextmanager
def _progress(wanted: bool) -> Iterator[Callable[[int, int], None] | None]:
    """Yields a function that shows progress as a bar on stderr, or None if no bar is wanted."""
    due = time.monotonic() + PROGRESS_AFTER
    bar = None

    def advance(done: int, total: int) -> None:
        nonlocal bar
        if bar:
            bar.update(bar.task_ids[0], completed=done)
        elif time.monotonic() > due:
            from rich.console import Console
            from rich.progress import MofNCompleteColumn, Progress

            columns = (*Progress.get_default_columns(), MofNCompleteColumn())
            bar = stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
            bar.add_task("Replaying", total=total, completed=done)

    with contextlib.ExitStack() as stack:
        yield advance if wanted else None
