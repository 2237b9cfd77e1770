"""Says whether rule files and redaction files are valid, for `samewire check`."""

from collections.abc import Sequence
from pathlib import Path

from samewire.model.errors import Unverified
from samewire.model.phrases import plural
from samewire.rules.files import RuleFile, with_includes
from samewire.rules.loader import load_rules
from samewire.rules.redaction import VERBS as REDACTION_VERBS
from samewire.rules.redaction import load_redaction


def check(paths: Sequence[Path]) -> str:
    """Returns a line for each file. Raises Unverified with the mistakes of all of them."""
    lines, mistakes = [], []
    for path in map(Path, paths):
        load, noun = (load_redaction, "redaction rule") if is_redaction_file(path) else (load_rules, "rule")
        try:
            load([path])
        except Unverified as error:
            mistakes += str(error).splitlines()
        count = sum(bool(entry.value.value) for entry in RuleFile(path).entries())
        lines.append(f"{path}: valid, {plural(count, noun)}")
    if mistakes:
        raise Unverified("\n".join(dict.fromkeys(mistakes)))
    return "\n".join(lines)


def is_redaction_file(path: Path) -> bool:
    """Says that most lines of a file, and of those that it includes, have a verb of redaction."""
    files = with_includes([RuleFile(path)])
    verbs = [str(entry.value.value).lower() for file in files for entry in file.entries()]
    return sum(verb in REDACTION_VERBS for verb in verbs) > len(verbs) / 2
