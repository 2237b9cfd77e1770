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
from samewire.model.results import EXIT_CODES, Result
from samewire.settings import REPORTS, ReplaySettings, from_options

PROGRESS_AFTER = 0.5  # seconds: a shorter replay needs no bar, and does not pay for importing one
COLOURS = {"verified": 32, "best-effort": 33, "diverged": 31, "unverified": 33}


def replay(settings: ReplaySettings) -> int:
    with _progress(sys.stderr.isatty() and settings.log_format == "text") as progress:
        result = runs.replay(settings, os.environ, progress=progress)
    if settings.log_format == "json":  # as text, the report says the same
        from samewire import logs

        logs.get("json").info("replayed", capture=result.capture, verdict=result.verdict, **result.counts())
    return announce(result)


def replay_in_mitmdump(options: Any) -> int:
    try:
        settings = from_options(options, ReplaySettings, os.environ)
    except Unverified as error:
        runs.abandon({name: getattr(options, f"replay_{name}") for name in ("capture", "rules", *REPORTS)}, error)
        raise
    return replay(replace(settings, confdir=Path(options.confdir).expanduser()))


def announce(result: Result) -> int:
    report = result.report
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        headings = r"(?m)^[0-9]+\. [A-Z]+|^Verdict: [a-z-]+"
        report = re.sub(headings, rf"\033[1;{COLOURS[result.verdict]}m\g<0>\033[0m", report)
    say(report)
    return EXIT_CODES[result.verdict]


@contextlib.contextmanager
def _progress(wanted: bool) -> Iterator[Callable[[int, int], None] | None]:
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
