"""Checks and writes the files that `compare` and `shrink` are asked to keep."""

import os
from collections.abc import Sequence
from pathlib import Path

from samewire.advice.draft import write_rules
from samewire.capture.files import cannot_write, refuse_if_in_use
from samewire.model.errors import Unverified
from samewire.model.results import RuleLine
from samewire.rules.editor import render

_OPENING = "# Noise, from `samewire compare`"


def check_outputs(inputs: Sequence[Path], captures: Sequence[Path | None], rules: Path | None) -> None:
    """Raises Unverified, before any build is started, if writing an output would fail or would lose something."""
    taken = [os.path.realpath(path) for path in inputs]
    for path in filter(None, [*captures, rules]):
        if os.path.realpath(path) in taken:
            raise Unverified(f"{path} is named twice: writing it would replace an input or another output")
        taken.append(os.path.realpath(path))
        if path.is_dir():
            raise Unverified(f"cannot write {path}: it is a folder")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise cannot_write(path, error) from None
        if not os.access(path.parent, os.W_OK):
            raise Unverified(f"cannot write {path}: its folder is read-only")
        refuse_if_in_use(path)
    if rules and rules.is_file() and not _may_be_replaced(rules):
        raise Unverified(f"{rules} holds rules that compare did not write; give --save-rules a file of its own")


def _may_be_replaced(rules: Path) -> bool:
    text = rules.read_text(encoding="utf-8-sig", errors="replace").strip()
    return not text or text.startswith(_OPENING)


def save_rules(lines: Sequence[RuleLine], out: Path) -> None:
    write_rules(out, f"{_OPENING}, which writes this file anew each time.\n{render(lines)}")
