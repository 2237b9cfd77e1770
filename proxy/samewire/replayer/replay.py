"""The way into the replayer."""

import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from samewire.judge import Plan
from samewire.judge.verdict.study import Study
from samewire.model.errors import Unverified
from samewire.model.results import Result, Step
from samewire.replayer.loading import LoadedCapture
from samewire.replayer.loop_thread import LoopThread
from samewire.replayer.run import Run, Watching
from samewire.rules import Rules
from samewire.settings import ReplaySettings


class Replay:
    """Replays one capture, as often as is wanted. All its runs give the same secret the same tag."""

    def __init__(
        self,
        capture: Path,
        environ: Mapping[str, str],
        *,
        allow_best_effort: bool = False,
        key_of: "Replay | None" = None,
    ) -> None:
        """`key_of` is the replay from whose trace this capture was made. Its tags and secrets hold here too."""
        self._capture = LoadedCapture(capture, environ, allow_best_effort)
        if key_of:
            self._capture.share_secrets_with(key_of._capture)

    @property
    def plan(self) -> Plan:
        return self._capture.plan

    @property
    def escapes(self) -> list[str]:
        return self._capture.escapes

    def run(
        self,
        settings: ReplaySettings,
        rules: Rules,
        *,
        start: Callable[[], AbstractContextManager[str]] | None = None,
        at: Callable[[Step], object] | None = None,
        progress: Callable[[int, int], None] | None = None,
        study: Study | None = None,
        must_survive: bool = False,
    ) -> Result:
        """Replays to `settings.target`, and blocks until that is done.

        `start`, if given, starts the candidate once the listeners are up, and yields the target. It and `at` run in the
        caller's thread. `progress` is told how many steps of how many have begun, and runs in another thread.
        With `must_survive`, there is no judgement if the candidate dies, or leaves its port taken.
        """
        if settings.trace and settings.trace.exists() and settings.trace.samefile(self._capture.path):
            raise Unverified(f"{self._capture.path}: the trace would overwrite the capture")
        with ExitStack() as cleanup:
            trace = settings.trace or _temporary_trace(cleanup)
            with LoopThread() as loop:
                run = Run(self._capture, settings, rules, loop, Watching(at, progress, study, must_survive))
                result = run.perform(start, trace)
            if settings.trace or result.differences:
                result.trace = str(trace)
                cleanup.pop_all()
        return result


def _temporary_trace(cleanup: ExitStack) -> Path:
    descriptor, name = tempfile.mkstemp(prefix="samewire-", suffix=".trace.jsonl")
    os.close(descriptor)
    cleanup.callback(os.unlink, name)
    return Path(name)
