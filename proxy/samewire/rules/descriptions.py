"""The words about each verb, which `verbs.yaml` holds so that they can be edited without reading Python."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import yaml


class Description(NamedTuple):
    written: list[str]
    examples: list[str]
    meaning: str


@cache
def descriptions() -> dict[str, Description]:
    """Returns the description of each verb by its name."""
    text = Path(__file__).with_name("verbs.yaml").read_text(encoding="utf-8")
    return {name: Description(**fields) for name, fields in yaml.load(text, yaml.BaseLoader).items()}


def manual_table() -> str:
    """Returns the manual's table of verbs, in Markdown."""
    rows = ["| Rule | Meaning |", "|---|---|"]
    for described in descriptions().values():
        forms = ", ".join(f"`{form}`" for form in described.written)
        meaning = described.meaning.replace("|", "\\|")
        rows.append(f"| {forms} | {meaning} |")
    return "\n".join(rows) + "\n"
