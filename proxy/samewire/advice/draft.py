"""A rule file that is being added to. It can be tried before it is written."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from samewire.capture import replacing
from samewire.judge.mismatch import Mismatch
from samewire.model.errors import Unverified
from samewire.model.results import RuleLine
from samewire.rules import Rule, Rules
from samewire.rules.documents import Document
from samewire.rules.editor import add_rules
from samewire.rules.loader import rules_of


class Draft:
    def __init__(self, out: Path, rule_files: Sequence[Path]) -> None:
        self.out, self._files = out, rule_files

    def rules(self, lines: Sequence[RuleLine]) -> Rules:
        """As they will load: the file comes last, unless it is one of the others or is included by them."""
        draft = Document(self.out, add_rules(self.out, lines))
        return rules_of([*map(Document, self._files), draft], unsaved=draft)

    def save(self, lines: Sequence[RuleLine], opening: str) -> None:
        exists, text = self.out.exists(), add_rules(self.out, lines)
        try:
            with replacing(self.out) as file:
                file.write_bytes((text if exists else f"# {opening}\n{text}").encode())
                if exists:
                    shutil.copymode(self.out, file)
                else:
                    file.chmod(0o644)
        except OSError as error:
            raise Unverified(f"cannot write {self.out}: {error.strerror}") from None


def rule_at(mismatch: Mismatch) -> Rule | None:
    """The rule that wins at its very place. A new line there hides that rule, and so has to repeat its verbs."""
    rule = mismatch.rule
    return rule if rule and rule.where and rule.where.selects(mismatch.place) else None


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
