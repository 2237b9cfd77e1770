"""Replays captures to builds, one run at a time, and says which build it was if a run cannot be judged."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from samewire.judge.verdict.study import Study
from samewire.model.errors import Unverified
from samewire.model.results import Result, Step
from samewire.replayer import Replay
from samewire.replayer.credentials import secrets_to_supply
from samewire.replayer.watching import NO_SOURCES
from samewire.rules import Rules
from samewire.settings import ReplaySettings
from samewire.settings.parsers import is_url
from samewire.state import Source

Instance: TypeAlias = AbstractContextManager[str]  # starts a build, and yields its URL
Given: TypeAlias = str | Instance | Callable[[], Instance]  # a text is a URL or a command
Progress: TypeAlias = Callable[[str, int, int], None]  # is told a run's name, and how many steps of how many have begun


@dataclass(frozen=True)
class Build:
    """One run's way to reach a build. It has a URL, a command, or a function that starts it."""

    name: str  # such as `the old build, run 2 of 3`
    url: str = ""
    command: str = ""
    start: Callable[[], Instance] | None = None
    restarts: bool = False  # it can be started any number of times


def builds_of(given: Sequence[Given], name: str, runs: int = 1) -> list[Build]:
    """Returns one entry for each run. What can start a build is used `runs` times, and a running instance once."""
    builds = []
    for each in given:
        if isinstance(each, AbstractContextManager):
            builds.append(Build(name, start=partial(_itself, each)))
        elif callable(each):
            builds += [Build(name, start=each, restarts=True)] * runs
        elif is_url(each):
            builds.append(Build(name, url=each))
        else:
            builds += [Build(name, command=each, restarts=True)] * runs
    if len(builds) == 1:
        return builds
    return [replace(build, name=f"{name}, run {number} of {len(builds)}") for number, build in enumerate(builds, 1)]


def _itself(instance: Instance) -> Instance:
    return instance


class Runner:
    """All its runs give the same secret the same tag, so secrets can be compared without being stored."""

    def __init__(
        self,
        settings: ReplaySettings,
        environ: Mapping[str, str],
        *,
        at: Callable[[Step], object] | None = None,
        progress: Progress | None = None,
        sources: Mapping[str, Source] = NO_SOURCES,
    ) -> None:
        self.sources = sources
        self.settings, self._environ, self._at, self._progress = settings, environ, at, progress
        self._first: Replay | None = None

    def load(self, capture: Path) -> Replay:
        """Reads and plans a capture. Any but the first is one that was made from the first."""
        allow_best_effort = self.settings.allow_best_effort or self._first is not None
        replay = Replay(capture, self._environ, allow_best_effort=allow_best_effort, key_of=self._first)
        if self._progress and not (self._first or self.settings.script or self.settings.header):
            from samewire import logs  # structlog is slow to import, and only a run that shows progress logs

            for line in secrets_to_supply(replay.plan, self._environ):
                logs.get(self.settings.log_format).info(line)
        self._first = self._first or replay
        return replay

    def run(
        self, replay: Replay, build: Build, rules: Rules, trace: Path, study: Study | None = None, *, until: int = 0
    ) -> Result:
        settings = replace(self.settings, start=build.command, trace=trace, until=until or self.settings.until)
        if not build.command:
            settings = replace(settings, target=build.url, stop="")
        if len(replay.plan.origins) == 1 and replay is not self._first:
            settings = replace(
                settings, origin=""
            )  # the old build's answers came from the target, whatever was recorded
        progress = partial(self._progress, build.name) if self._progress else None
        if progress:
            progress(0, replay.plan.steps)
        try:
            return replay.run(
                settings,
                rules,
                start=build.start,
                at=self._at,
                progress=progress,
                study=study,
                must_survive=True,
                sources=self.sources,
            )
        except Unverified as error:
            raise type(error)(f"{build.name}: {str(error).replace('the --start command', 'its command')}") from None
