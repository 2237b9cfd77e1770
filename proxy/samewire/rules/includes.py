"""Follows `include` from file to file."""

from collections.abc import Iterable
from pathlib import Path

from samewire.model.errors import did_you_mean
from samewire.rules.files import RuleFile
from samewire.shipped import PRESETS

_MAX_DEPTH = 50


def with_includes(files: Iterable[RuleFile], unsaved: RuleFile | None = None) -> list[RuleFile]:
    """Returns the files in the order in which they apply: each once, and after what it includes.

    `unsaved` stands in for the file at its path.
    """
    done: dict[Path, RuleFile] = {}

    def visit(file: RuleFile, includers: tuple[Path, ...]) -> None:
        own_path = file.path.resolve()
        chain = (*includers, own_path)
        if unsaved and unsaved.path.resolve() == own_path:
            file = unsaved
        for node in file.includes():
            path = file.parse(node, lambda name: _find(name, file.path))
            if not path:
                continue
            if path.resolve() in chain or len(chain) > _MAX_DEPTH:
                file.note(node, "an include loop: " + " -> ".join(link.name for link in (*chain, path)))
            elif path.resolve() not in done:
                visit(RuleFile(path), chain)
        done.setdefault(own_path, file)

    for file in files:
        visit(file, ())
    return list(done.values())


def _find(name: str, includer: Path) -> Path:
    """Returns the preset of this name, or else the file at this path from the including file's folder."""
    presets = {path.stem: path for path in PRESETS.glob("*.yaml")}
    path = presets.get(name.lower(), includer.parent / name)
    try:
        if path.is_file():
            return path
    except OSError:
        pass  # such as a name that is too long
    raise ValueError(f"no preset or file '{name}'{did_you_mean(name, presets)}")
