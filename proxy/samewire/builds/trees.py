"""The folders that builds run in: the working tree, and a checkout for each commit.

A tree is checked out and set up when its build first runs, so a build that is never run costs nothing.
"""

import os
import re
import shutil
import sys
import tempfile
from contextlib import ExitStack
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

_OF_A_COMMIT = (*COMMANDS, "ready")


class Tree:
    """The working tree, as it is. The runner calls `make` and runs `--setup`, unless `is_set_up` says that it has."""

    commit = ""

    def __init__(self, settings: ReplaySettings) -> None:
        self.launch = Launch(folder=settings.folder)
        self.own_settings: dict[str, Any] = {}  # those in which its build departs from the command's
        self.is_set_up = False

    def make(self) -> None:
        """Makes its folder, if that is not there."""

    def sources_of_commands(self) -> tuple[str, ...]:
        """Returns what decides, beside the commit and the settings, which commands it runs and where."""
        return ()

    def drop(self) -> None:
        """Removes its folder, if that is ours. Another run would make it anew."""


class Checkout(Tree):
    """One commit, in a temporary folder."""

    def __init__(self, settings: ReplaySettings, repository: Repository, commit: str) -> None:
        super().__init__(settings)
        self._settings, self._repository, self.commit = settings, repository, commit
        self._cleanup = ExitStack()

    def make(self) -> None:
        self.drop()
        scratch = tempfile.TemporaryDirectory(prefix="samewire-", ignore_cleanup_errors=True)
        root = Path(self._cleanup.enter_context(scratch)).resolve() / f"build-{self.commit[:7]}"
        self._repository.check_out(self.commit, root)
        within = self._settings.folder.resolve().relative_to(self._repository.root)
        if not (root / within).is_dir():
            raise NotStarted(f"it has no folder {within}")
        own = self._commands(root, within / (self._settings.config.name if self._settings.config else NAME))
        if not own["start"]:
            raise NotStarted(f"nothing says how to start it: give --start, or write {NAME} with `samewire init`")
        self.own_settings = own | {key: self._moved(own[key], root) for key in COMMANDS}
        self.launch = Launch(HOOK_VARIABLES | self._search_paths(root), root / within)

    def drop(self) -> None:
        self.is_set_up = False
        self._cleanup.close()

    def sources_of_commands(self) -> tuple[str, ...]:
        within = self._settings.folder.resolve().relative_to(self._repository.root)
        name = self._settings.config.name if self._settings.config else NAME
        return str(within / name), *(key for key in _OF_A_COMMIT if key in self._settings.given)

    def _commands(self, root: Path, name: Path) -> dict[str, str]:
        """A key that the commit's own file lacks is empty: today's `ready` path may not have existed then."""
        ours = {key: getattr(self._settings, key) for key in _OF_A_COMMIT}
        if not (root / name).is_file():
            return ours
        file = ConfigFile(root / name, os.environ)
        file.name, own = str(name), file.values(_OF_A_COMMIT)
        try:
            refuse_mistakes([file])
        except Unverified as error:
            raise NotStarted(str(error)) from None
        if "start" not in own:
            return ours
        return {key: ours[key] if key in self._settings.given else own.get(key, "") for key in _OF_A_COMMIT}

    def _moved(self, text: str, root: Path) -> str:
        """Points each path into the working tree at the checkout, if the commit has that file or folder.

        With `/home/me/shop/serve` as the command, both builds would run the same code, and always agree.
        """
        inside = rf"(?<![\w/.-]){re.escape(str(self._repository.root))}(?![\w.-])([^\s:;'\"&|)]*)"
        return re.sub(inside, lambda path: f"{root}{path[1]}" if os.path.exists(f"{root}{path[1]}") else path[0], text)

    def _search_paths(self, root: Path) -> dict[str, str]:
        """Moves the variables such as NODE_PATH likewise. PYTHONPATH also overrides `pip install -e`."""
        paths = {name: self._moved(value, root) for name, value in os.environ.items() if name.endswith("PATH")}
        installed = [moved for path in _editable_installs() if (moved := self._moved(path, root)) != path]
        if installed:
            paths["PYTHONPATH"] = os.pathsep.join(filter(None, [paths.get("PYTHONPATH"), *installed]))
        return paths


def _editable_installs() -> list[str]:
    """Returns the folders that our Python, or the one on PATH, imports from in place of an installed copy."""
    found = []
    for prefix in {Path(sys.prefix), Path(shutil.which("python3") or sys.executable).parent.parent}:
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
