"""Checks and writes the files that `compare` and `shrink` are asked to keep."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from samewire.advice.draft import write_rules
from samewire.capture.outputs import BASELINE, OTHER, TRACE, prepare_output, same_file
from samewire.model.errors import Unverified
from samewire.model.phrases import visible
from samewire.model.results import RuleLine
from samewire.rules.editor import render

_OPENING = "# Noise, from `samewire compare`"


def check_outputs(inputs: Sequence[Path], baseline: Path | None, rules: Path | None, trace: Path | None = None) -> None:
    """Raises Unverified, before any build is started, if writing an output would fail or would lose something."""
    taken = list(inputs)
    for path, replaceable in ((baseline, BASELINE), (trace, TRACE), (rules, OTHER)):
        if not path:
            continue
        if any(same_file(path, other) for other in taken):
            raise Unverified(f"{path} is named twice: writing it would replace an input or another output")
        taken.append(path)
        prepare_output(path, replaceable)
    if rules and rules.is_file() and not _may_be_replaced(rules):
        raise Unverified(f"{rules} holds rules that compare did not write; give --save-rules a file of its own")


def _may_be_replaced(rules: Path) -> bool:
    text = rules.read_text(encoding="utf-8-sig", errors="replace").strip()
    return not text or text.startswith(_OPENING)


def save_rules(lines: Sequence[RuleLine], out: Path, rare: Iterable[RuleLine] = ()) -> None:
    """`rare` is the noise that the baseline's evidence forgives without a rule. It is listed in comments."""
    notes = (f"# The baseline itself forgives: {each.heading}: {each.selector}: {each.verbs[0]}" for each in rare)
    comments = "".join(f"{visible(note)}\n" for note in dict.fromkeys(notes))
    write_rules(out, f"{_OPENING}, which writes this file anew each time.\n{comments}{render(lines)}")
