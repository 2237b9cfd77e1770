"""A rule file that is being added to. It can be tried before it is written."""

from collections.abc import Sequence
from pathlib import Path

from samewire.capture import replacing
from samewire.model.results import RuleLine
from samewire.rules import Rules
from samewire.rules.editor import add_rules
from samewire.rules.files import RuleFile
from samewire.rules.loader import rules_of


class Draft:
    """The file `out`, on top of the rule files that are in force."""

    def __init__(self, out: Path, rule_files: Sequence[Path]) -> None:
        self.out, self._files = out, rule_files

    def rules(self, lines: Sequence[RuleLine]) -> Rules:
        """Loads the rules with these lines added. The file comes last, unless the others name or include it."""
        draft = RuleFile(self.out, add_rules(self.out, lines))
        return rules_of([*map(RuleFile, self._files), draft], unsaved=draft)

    def is_changed_by(self, lines: Sequence[RuleLine]) -> bool:
        return add_rules(self.out, lines) != add_rules(self.out, [])

    def save(self, lines: Sequence[RuleLine], opening: str) -> None:
        """Writes the file with these lines added. A new one begins with `opening`, as a comment."""
        text = add_rules(self.out, lines)
        write_rules(self.out, text if self.out.exists() else f"# {opening}\n{text}")


def write_rules(out: Path, text: str) -> None:
    """Writes a rule file whole or not at all. One that exists keeps its mode, and anybody may read a new one."""
    with replacing(out) as file:
        file.write_bytes(text.encode())
        file.chmod(out.stat().st_mode if out.exists() else 0o644)
