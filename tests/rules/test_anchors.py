"""YAML anchors, aliases and merge keys."""

import pytest

from samewire.model.errors import Unverified
from samewire.model.results import RuleLine
from samewire.rules import load_rules
from samewire.rules.editor import add_rules

NOISE = "GET /a: &noise\n  total: within 1\n  took: &timing [any number, removed]\n"
SHARING = {
    "alias": "GET /b: *noise\n",
    "merge key": "GET /b:\n  <<: *noise\n",
    "value": "GET /b:\n  total: within 1\n  took: *timing\n",
    "in a list": "GET /b:\n  total: within 1\n  took: [*timing]\n",
    "in a block list": "GET /b:\n  total: within 1\n  took:\n    - *timing\n",
}


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "r.yaml").write_text(text)
        rules = [rule for rule in load_rules([tmp_path / "r.yaml"]).all if not rule.shipped]
        return {(rule.heading, rule.selector): {verb.text for verb in rule.verbs} for rule in rules}

    return load


@pytest.mark.parametrize("way", SHARING)
def test_an_alias_reads_as_if_it_were_written_out(load, way):
    assert load(NOISE + SHARING[way]) == load(NOISE + "GET /b:\n  total: within 1\n  took: [any number, removed]\n")


def test_an_own_line_wins_and_then_the_first_merged_one(load):
    text = (
        "x-one: &one {a: ignore, b: ignore}\n.two: &two {b: added, c: added}\nGET /b:\n  a: exact\n  <<: [*one, *two]\n"
    )
    assert load(text) == {("GET /b", "a"): {"exact"}, ("GET /b", "b"): {"ignore"}, ("GET /b", "c"): {"added"}}


@pytest.mark.parametrize("way", SHARING)
@pytest.mark.parametrize("heading", ["GET /a", "GET /b"])
@pytest.mark.parametrize("selector", ["took", "other"])
def test_an_edit_changes_only_its_own_heading(load, tmp_path, way, heading, selector):
    expected = load(NOISE + SHARING[way])
    for verb in ("added", "any string"):
        expected.setdefault((heading, selector), set()).add(verb)
        assert load(add_rules(tmp_path / "r.yaml", [RuleLine(heading, selector, (verb,), "why")])) == expected


@pytest.mark.parametrize("repeat", ["[*a{0}, *a{0}]", "{{<<: [*a{0}, *a{0}]}}"])
def test_aliases_that_stand_for_billions_are_refused(load, repeat):
    levels = "".join(f"x-{n + 1}: &a{n + 1} {repeat.format(n)}\n" for n in range(40))
    with pytest.raises(Unverified, match=r"r\.yaml:\d+:\d+: aliases repeat more than 1 MB"):
        load("x-0: &a0 {a: ignore}\n" + levels + "GET /a: *a40\n")
