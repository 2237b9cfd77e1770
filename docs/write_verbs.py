"""`make verbs`: writes the manual's table of verbs, and the editor's schema, from proxy/samewire/rules/verbs.yaml."""

import json
import re
from pathlib import Path

from samewire.rules import schema
from samewire.rules.verbs import descriptions

ROOT = Path(__file__).parents[1]
TABLE = re.compile(r"(?m)^\| Rule \| Meaning \|\n(?:\|.*\n)+")


def manual_table() -> str:
    """Returns the manual's table of verbs, in Markdown."""
    rows = ["| Rule | Meaning |", "|---|---|"]
    for described in descriptions().values():
        forms = ", ".join(f"`{form}`" for form in described.written)
        meaning = described.meaning.replace("|", "\\|")
        rows.append(f"| {forms} | {meaning} |")
    return "\n".join(rows) + "\n"


if __name__ == "__main__":
    manual = ROOT / "docs/reference/rules.md"
    manual.write_text(TABLE.sub(lambda _: manual_table(), manual.read_text("utf-8")), "utf-8")
    (ROOT / "rules/rules.schema.json").write_text(json.dumps(schema(), indent=2) + "\n", "utf-8")
