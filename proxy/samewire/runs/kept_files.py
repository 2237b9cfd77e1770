"""Moves the files that a report's commands name from their temporary place to a folder beside that report.

So a CI artifact that holds the reports holds those files too. Only a folder that samewire made is ever written to.
"""

import os
import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from samewire.model.results import Result

_MARK = "# samewire replaces the baseline, the noise and the trace in this folder at each run.\n*\n"
_NAMES = ("baseline.jsonl", "noise.yaml", "trace.jsonl")


def keep_beside(report: Path, result: Result, protected: Sequence[Path]) -> None:
    """`protected` are the files that the user has named. A folder that holds one is left as it is."""
    names = (f"{report}.files{'' if number == 1 else number}" for number in count(1))
    folder = next(Path(name) for name in names if _is_free(Path(name), protected))
    for name in _NAMES:  # they belong to an earlier report
        (folder / name).unlink(missing_ok=True)
    if not result.temporary:
        return
    folder.mkdir(exist_ok=True)
    (folder / ".gitignore").write_text(_MARK)
    noise = result.rule_files[-1] if result.rule_files else ""  # `compare` puts the inferred rules last
    for file, name in zip((result.capture, noise, result.trace), _NAMES, strict=True):
        if Path(file).is_relative_to(result.temporary):
            shutil.copy(file, folder / name)  # with its mode: only its owner may read a trace
            _rename(result, file, str(folder / name))
    shutil.rmtree(result.temporary)
    result.kept = str(folder)


def _rename(result: Result, old: str, new: str) -> None:
    """Gives a file its new name wherever the result mentions it."""
    result.capture, result.trace = (new if name == old else name for name in (result.capture, result.trace))
    result.rule_files = [new if name == old else name for name in result.rule_files]
    result.rules = [use._replace(source=use.source.replace(old, new)) for use in result.rules]
    for difference in result.differences:
        difference.rule = difference.rule.replace(old, new)


def _is_free(folder: Path, protected: Sequence[Path]) -> bool:
    """Says that a folder is absent or samewire's own, and that writing there would replace no protected file."""
    mark = folder / ".gitignore"
    is_ours = mark.is_file() and mark.read_bytes() == _MARK.encode()
    replaced = {os.path.realpath(folder / name) for name in _NAMES}
    return (is_ours or not os.path.lexists(folder)) and replaced.isdisjoint(map(os.path.realpath, protected))
