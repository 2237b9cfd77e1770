"""The examples in docs/reference/rules.md."""

import re
import runpy
from pathlib import Path

import pytest

from samewire.rules.verbs import GRAMMAR, TYPES
from support.paper import ask, play, rules_of, say

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "reference/rules.md").read_text(encoding="utf-8")
REFERENCE, COOKBOOK = MANUAL.split("## Cookbook")
RECIPES = {recipe.partition("\n")[0]: recipe for recipe in COOKBOOK.split("\n### ")[1:]}
YAML = re.compile(r"```yaml\n(.*?)```", re.S)


def answer(cell):
    status, body = re.fullmatch(r"(?:(\d{3}) )?(.*)", cell).groups()
    return say(body, int(status or 200), Content_Type="text/plain")


@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe_has_the_outcomes_that_it_shows(title):
    rows = re.findall(r"(?m)^\| `(.*?)` \| `(.*?)` \| `(.*?)` \| (\w+) \|$", RECIPES[title])
    steps = [(ask(line), answer(old), answer(new)) for line, old, new, _ in rows]
    assert rows
    assert play(*steps, rules=YAML.search(RECIPES[title])[1]).outcomes == [row[3] for row in rows]


def test_the_reference_loads_and_names_every_verb_and_type():
    assert all(rules_of(example).all for example in YAML.findall(REFERENCE))
    assert [name for name in (*TYPES, *(form.name for form in GRAMMAR)) if f"`{name}" not in REFERENCE] == []


def test_the_table_of_verbs_is_current():
    """`make verbs` writes it."""
    assert runpy.run_path(DOCS / "write_verbs.py")["manual_table"]() in REFERENCE
