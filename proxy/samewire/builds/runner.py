"""Replays captures to builds, one run at a time, and says which build it was if a run cannot be judged."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from samewire.builds.trees import Tree, Trees
from samewire.judge.verdict.additions import allow_additions
from samewire.judge.verdict.study import Study
from samewire.model.errors import NotStarted, Unverified
from samewire.model.results import Result, Step
from samewire.replayer import Replay
from samewire.replayer.credentials import secrets_to_supply
from samewire.replayer.processes import HERE
from samewire.replayer.watching import NO_SOURCES
from samewire.rules import Rules
from samewire.settings import ReplaySettings
from samewire.settings.parsers import is_url
from samewire.state import Source

Instance: TypeAlias = AbstractContextManager[str]  # starts a build, and yields its URL
Given: TypeAlias = str | Instance | Callable[[], Instance]  # a text is a URL, a command or `git:REF`
# Is told a run's name, and how many steps of how many have begun. While its build is being set up, both are 0.
Progress: TypeAlias = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Build:
    """One run's way to reach a build. It has a URL, a tree that a command runs in, or a function that starts it."""

    name: str  # such as `the old build, run 2 of 3`
    url: str = ""
    tree: Tree | None = None  # all runs of a build share it
    command: str = ""  # a commit has its own
    start: Callable[[], Instance] | None = None
    restarts: bool = False  # it can be started any number of times

    @property
    def commit(self) -> str:
        """The full hash, if it is a build from git."""
        return self.tree.commit if self.tree else ""

    def drop(self) -> None:
        """Removes its checkout, if it has one."""
        if self.tree:
            self.tree.drop()


def builds_of(given: Sequence[Given], name: str, runs: int = 1, trees: Trees | None = None) -> list[Build]:
    """Returns one entry for each run. What can start a build is used `runs` times, and a running instance once."""
    builds, trees = [], trees or Trees(ReplaySettings())
    for each in given:
        if isinstance(each, AbstractContextManager):
            builds.append(Build(name, start=partial(_itself, each)))
        elif callable(each):
            builds += [Build(name, start=each, restarts=True)] * runs
        elif is_url(each):
            builds.append(Build(name, url=each))
        elif each.startswith("git:"):
            tree = trees.at(each.removeprefix("git:").strip())
            builds += [Build(f"{name} ({tree.commit[:7]})", tree=tree, restarts=True)] * runs
        else:
            builds += [Build(name, tree=trees.working, command=each, restarts=True)] * runs
    if len(builds) == 1:
        return builds
    return [
        replace(build, name=f"{build.name}, run {number} of {len(builds)}") for number, build in enumerate(builds, 1)
    ]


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

    @property
    def seconds(self) -> dict[str, float]:
        """Where the time of all its runs went."""
        return dict(self._first.stopwatch.seconds) if self._first else {}

    def without_until(self) -> "Runner":
        """Returns a runner with the same secrets, whose runs go all the way. A capture must have been loaded."""
        whole = copy(self)
        whole.settings = replace(self.settings, until=0)
        return whole

    def load(self, capture: Path) -> Replay:
        """Reads and plans a capture. Any but the first is one that was made from the first."""
        if self._first and capture == self._first.path:
            return self._first
        allow_best_effort = self.settings.allow_best_effort or self._first is not None
        replay = Replay(capture, self._environ, allow_best_effort=allow_best_effort, key_of=self._first)
        if self._progress and not (self._first or self.settings.script or self.settings.header):
            for line in secrets_to_supply(replay.plan, self._environ):
                from samewire import logs  # structlog is slow to import, and most runs log nothing

                logs.get(self.settings.log_format).info(line)
        self._first = self._first or replay
        return replay

    def run(
        self, replay: Replay, build: Build, rules: Rules, trace: Path, study: Study | None = None, *, until: int = 0
    ) -> Result:
        settings = replace(self.settings, start=build.command, trace=trace, until=until or self.settings.until)
        if not build.tree:
            settings = replace(settings, target=build.url, stop="")
        if len(replay.plan.origins) == 1 and replay is not self._first:
            # The old build's answers came from the target, whatever was recorded.
            settings = replace(settings, origin="")
        progress = partial(self._progress, build.name) if self._progress else None
        try:
            launch = HERE
            if build.tree:
                self._set_up(replay, build.tree, build.name)
                settings, launch = build.tree.how_to_run(settings)
            if progress:
                progress(0, replay.plan.steps)
            result = replay.run(
                settings,
                rules,
                start=build.start,
                at=self._at,
                progress=progress,
                study=study,
                must_survive=not replay.plan.has_probes,  # to die of a probe is a difference
                sources=self.sources,
                launch=launch,
            )
        except Unverified as error:
            message = f"{build.name}: {str(error).replace('the --start command', 'its command')}"
            if isinstance(error, NotStarted) and build.commit and settings.start and not settings.setup:
                message += "\nA build from git has only the committed files; --setup can install the rest."
            raise type(error)(message) from None
        if settings.allow_additions and not study:  # what the old build's runs show does not depend on that flag
            allow_additions(result)
        return result

    def _set_up(self, replay: Replay, tree: Tree, name: str) -> None:
        if tree.is_set_up:
            return
        if self._progress and (tree.commit or self.settings.setup):
            self._progress(name.partition(",")[0], 0, 0)
        replay.stopwatch.lap("other")
        try:
            tree.make()
        except Unverified as error:  # git may quote a URL with its token
            raise type(error)(replay.hide(str(error))) from None
        replay.set_up(*tree.how_to_run(self.settings))
        tree.is_set_up = True
