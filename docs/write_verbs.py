"""`make verbs`: writes the manual's table of verbs, and the editor's schema, from proxy/samewire/rules/verbs.yaml."""

import json
import re
from pathlib import Path

from samewire.rules import schema
from samewire.rules.descriptions import manual_table

ROOT = Path(__file__).parents[1]
TABLE = re.compile(r"(?m)^\| Rule \| Meaning \|\n(?:\|.*\n)+")

manual = ROOT / "docs/rules.md"
manual.write_text(TABLE.sub(lambda _: manual_table(), manual.read_text("utf-8")), "utf-8")
(ROOT / "rules/rules.schema.json").write_text(json.dumps(schema(), indent=2) + "\n", "utf-8")
