"""`--cache`: keeps what the runs of an old commit showed, in one file whose name is a digest of all that led to it.

An entry is a ZIP file, whose checksums show any damage. Like a saved baseline, it holds only redacted events.
"""

import hashlib
import os
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from importlib.metadata import version
from pathlib import Path

import msgspec

from samewire.baseline import Evidence
from samewire.builds.old_side import Standard
from samewire.builds.runner import Build, Runner
from samewire.builds.trees import OF_A_COMMIT, Checkout
from samewire.capture import replacing
from samewire.capture.files import reading
from samewire.events.rows import Row
from samewire.judge.offline import admitted
from samewire.model.errors import Unverified
from samewire.model.results import RuleLine
from samewire.model.tags import TAG, is_keyed, parse_tag, tags_in
from samewire.model.text import to_text
from samewire.rules import load_rules
from samewire.settings import CompareSettings, DiffSettings
from samewire.settings.declaring import declared
from samewire.vault.find.formats import with_stars

KEPT = 10  # entries; those that were used longest ago go first
_FILES = f"*samewire-{'[0-9a-f]' * 32}.zip*"  # also what a killed run left half written
# These flags change no answer of the old build, or else the key holds what they lead to. Any other is in the key.
_NOT_IN_KEY = {each.name for each in declared(DiffSettings)} | {"old", "new", "state", "config", "cache", "confdir"}
_NOT_IN_KEY |= {"trace", "save_rules", "save_capture", "log_format"}


class Cache:
    """The entry for one comparison. If there can be none, it finds nothing, and `warnings` says why."""

    def __init__(self, capture: Path, old: Sequence[Build], new: Build, runner: Runner, settings: CompareSettings):
        self.warnings: list[str] = []
        self._file: Path | None = None
        if not settings.cache:
            return
        if not (new.restarts and all(each.commit == old[0].commit != "" for each in old)):
            self._refuse("the old build must be one commit from git, and the new one a command or a commit")
        elif settings.fail_on_slowdown:
            self._refuse("--fail-on-slowdown needs today's timings of the old build")
        else:
            key = hashlib.sha256(ascii(list(_inputs(capture, old, runner, settings))).encode()).hexdigest()
            self._file = settings.cache / f"samewire-{key[:32]}.zip"
            self._sent = {need.tag_id for need in runner.load(capture).plan.needs}

    def _refuse(self, why: str) -> None:
        self.warnings = [f"the old build is not cached: {why}"]

    def find(self, folder: Path) -> Standard | None:
        """Unpacks the entry into a folder, if there is a whole one."""
        if not self._file:
            return None
        try:
            with zipfile.ZipFile(self._file) as entry:
                name, evidence, lines = msgspec.json.decode(
                    entry.read("known.json"), type=tuple[str, Evidence, list[RuleLine]]
                )
                baseline = folder / "cached.jsonl"
                with entry.open("baseline.jsonl") as packed, baseline.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
        except Exception:  # a damaged archive raises errors of many types
            return None
        with suppress(OSError):
            os.utime(self._file)
        return Standard(baseline, evidence, lines, is_cached=True) if name == self._file.name else None

    def keep(self, standard: Standard) -> None:
        """Writes the entry whole or not at all. If that fails, the verdict stands."""
        if not self._file:
            return
        # The tags of short secrets were made with a key that dies with this process.
        stored = standard.evidence.secrets - self._sent
        if stored and stored - _secrets_in_state(standard.baseline):
            return self._refuse("it shows a stored secret so short that only a run of that build can check it")
        folder, known = self._file.parent, standard.evidence
        evidence = known.replace(secrets=known.secrets - stored, words=known.words - stored)
        try:
            if not folder.exists():
                folder.mkdir(parents=True, exist_ok=True)
                (folder / ".gitignore").write_text("*\n")
            with (
                replacing(self._file) as file,
                zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as entry,
            ):
                entry.writestr("known.json", msgspec.json.encode((self._file.name, evidence, standard.lines)))
                entry.write(standard.baseline, "baseline.jsonl")
            for unused in sorted(folder.glob(_FILES), key=os.path.getmtime)[:-KEPT]:
                unused.unlink(missing_ok=True)
        except (OSError, UnicodeError, Unverified) as error:
            self._refuse(str(error))

    def forget(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.unlink()


def _secrets_in_state(baseline: Path) -> set[str]:
    """Returns the ids of the secrets in rows that were there before, as a password's hash is in the row of its user.

    Each run finds the same rows, and so learns which of its own tags stands for each of these.
    """
    reader, _ = admitted(baseline, allow_best_effort=True)
    rows = (event for event in reader.rows if isinstance(event, Row) and event.change == "found")
    return {tag.id for row in rows for tag in tags_in(row.body)}


def _inputs(capture: Path, old: Sequence[Build], runner: Runner, settings: CompareSettings) -> Iterator[object]:
    """Yields all that the old build's answers and their noise depend on, as far as samewire can know."""
    replay = runner.load(capture)
    vault = replay.blank_vault.snapshot()

    def without_passwords(text: str) -> str:
        """With a password in it, the name of an entry would let anybody check a guess."""
        return TAG.sub(lambda tag: "" if is_keyed(parse_tag(tag[0]).id) else tag[0], vault.hide(with_stars(text)))

    assert isinstance(old[0].tree, Checkout)
    yield version("samewire"), old[0].commit, len(old), replay.digest, None if runner.sources else date.today()
    yield str(old[0].tree.config), [key for key in OF_A_COMMIT if key in settings.given]
    yield sorted(replay.supplied), {name: source.digest() for name, source in sorted(runner.sources.items())}
    yield [(rule.heading, rule.selector, rule.text) for rule in load_rules(settings.rules).all]
    for setting in (each for each in declared(CompareSettings) if each.name not in _NOT_IN_KEY):
        value = getattr(settings, setting.name)
        for each in value if setting.repeats else [value]:
            if isinstance(each, Path):
                with reading(each) as file:
                    each = to_text(file.read()) if setting.name == "script" else hashlib.sha256(file.read()).digest()
            text = ": ".join(each) if setting.name == "header" else each
            yield setting.name, without_passwords(text) if isinstance(text, str) else text
