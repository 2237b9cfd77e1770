"""The folders that builds run in: the working tree, and a checkout for each commit.

A tree is checked out and set up when its build first runs, so a build that is never run costs nothing.
"""

import os
import re
import shutil
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from samewire.builds.git import HOOK_VARIABLES, Repository
from samewire.config.reading import NAME, ConfigFile
from samewire.model.errors import NotStarted, Unverified
from samewire.replayer.processes import Launch
from samewire.rules.files import refuse_mistakes
from samewire.settings import COMMANDS, ReplaySettings

OF_A_COMMIT = (*COMMANDS, "ready")
_HOME = r"~|\$HOME\b|\$\{HOME\}"


class Tree:
    """The working tree, as it is. The runner calls `make` and runs `--setup`, unless `is_set_up` says that it has."""

    commit = ""

    def __init__(self, settings: ReplaySettings) -> None:
        self._settings, self.is_set_up = settings, False

    def make(self) -> None:
        """Makes its folder, if that is not there."""

    def how_to_run(self, settings: ReplaySettings) -> tuple[ReplaySettings, Launch]:
        """Returns the settings with this tree's commands, and the folder and variables that those get."""
        return settings, Launch(folder=self._settings.folder)

    def drop(self) -> None:
        """Removes its folder, if that is ours. Another run would make it anew."""


class Checkout(Tree):
    """One commit, in a temporary folder."""

    def __init__(self, settings: ReplaySettings, repository: Repository, commit: str) -> None:
        super().__init__(settings)
        self._repository, self.commit = repository, commit
        self._cleanup = ExitStack()
        within = settings.folder.resolve().relative_to(repository.root)
        self.config = within / (settings.config.name if settings.config else NAME)  # from the top of the repository

    def make(self) -> None:
        self.drop()
        scratch = tempfile.TemporaryDirectory(prefix="samewire-", ignore_cleanup_errors=True)
        self._root = Path(self._cleanup.enter_context(scratch)).resolve() / f"build-{self.commit[:7]}"
        self._repository.check_out(self.commit, self._root)
        if not (self._root / self.config.parent).is_dir():
            raise NotStarted(f"it has no folder {self.config.parent}")
        self._own = self._commands()
        if not self._own["start"]:
            raise NotStarted(f"nothing says how to start it: give --start, or write {NAME} with `samewire init`")

    def how_to_run(self, settings: ReplaySettings) -> tuple[ReplaySettings, Launch]:
        """Moves the paths in commands and variables, which after `setup` includes those to what that has made."""
        own: dict[str, Any] = self._own | {key: self._moved(self._own[key]) for key in COMMANDS}
        variables = {name: self._moved(value) for name, value in os.environ.items()}
        installed = [moved for path in _editable_installs(own["start"]) if (moved := self._moved(path)) != path]
        if installed:  # PYTHONPATH overrides `pip install -e`
            variables["PYTHONPATH"] = os.pathsep.join(filter(None, [variables.get("PYTHONPATH"), *installed]))
        return replace(settings, **own), Launch(variables | HOOK_VARIABLES, self._root / self.config.parent)

    def drop(self) -> None:
        self.is_set_up = False
        self._cleanup.close()

    def _commands(self) -> dict[str, str]:
        """A key that the commit's own file lacks is empty: today's `ready` path may not have existed then."""
        ours = {key: getattr(self._settings, key) for key in OF_A_COMMIT}
        if not (self._root / self.config).is_file():
            return ours
        file = ConfigFile(self._root / self.config, os.environ)
        file.name, own = str(self.config), file.values(OF_A_COMMIT)
        try:
            refuse_mistakes([file])
        except Unverified as error:
            raise NotStarted(str(error)) from None
        if "start" not in own:
            return ours
        return {key: ours[key] if key in self._settings.given else own.get(key, "") for key in OF_A_COMMIT}

    def _moved(self, text: str) -> str:
        """Points each path into the working tree at the checkout, if that has the file or folder.

        With `~/shop/serve` as the command, both builds would run the same code, and always agree.
        """
        top = str(self._repository.root)

        def move(found: re.Match[str]) -> str:
            path = os.path.expanduser(re.sub(_HOME, "~", found[0]))
            for end in (slash.start() for slash in re.finditer(r"(?<=.)/|\Z", path)):
                if os.path.realpath(path[:end]) == top and os.path.exists(moved := f"{self._root}{path[end:]}"):
                    return moved
            return found[0]

        return re.sub(rf"(?<![\w/.-])(?:{re.escape(top)}|{_HOME}|/(?!/))[^\s:;'\"&|)]*", move, text)


def _editable_installs(command: str) -> list[str]:
    """Returns the folders that Python imports from in place of a copy: ours, that on PATH, or one that is named."""
    found = []
    programs = [shutil.which("python3") or sys.executable, *re.findall(r"[^\s'\"=]+/bin/\w", command)]
    named = (Path(os.path.expanduser(os.path.expandvars(each))).parent.parent for each in programs)
    for prefix in dict.fromkeys([Path(sys.prefix), *filter(Path.is_absolute, named)]):
        for file in prefix.glob("lib/python*/site-packages/*.pth"):
            found += re.findall(r"(?m)^/.*", file.read_text(errors="replace"))
        for file in prefix.glob("lib/python*/site-packages/*.dist-info/direct_url.json"):
            if re.search(r'"editable": ?true', text := file.read_text(errors="replace")):
                found += map(unquote, re.findall(r'"file://([^"]+)', text))
    return found


class Trees(ExitStack):
    """The trees of one command. Their folders are removed at the end of the block."""

    def __init__(self, settings: ReplaySettings) -> None:
        super().__init__()
        self._settings = settings
        self.working = Tree(settings)

    @cached_property
    def repository(self) -> Repository:
        return Repository(self._settings.folder)

    def at(self, ref: str) -> Checkout:
        checkout = Checkout(self._settings, self.repository, self.repository.commit(ref))
        self.callback(checkout.drop)
        return checkout
