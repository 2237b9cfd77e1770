import pytest

from samewire.model.errors import Unverified
from samewire.model.results import RuleLine
from samewire.rules import load_rules
from samewire.rules.editor import add_rules

BEFORE = """\
# ours
get /orders/{order}:
    a: any number  # stays
    b: [exact]
    c:
      - exact

# about the rest
everywhere:
call GET /rates:
  x: ignore"""
AFTER = """\
# ours
get /orders/{order}:
    a: [any number, added]  # stays
    b: [exact, 'mask [0-9]+']
    c:
      - exact
      - removed
    # why
    '*_ms': 'mask order #[0-9]+'

# about the rest
everywhere:
  d: [added, removed]
call GET /rates:
  x: ignore
  whole call: any count
POST /stop: skip
"""
LINES = [
    RuleLine("GET /orders/{id}", "a", ("added", "any number")),
    RuleLine("GET /orders/{id}", "b", ("mask [0-9]+",)),
    RuleLine("GET /orders/{id}", "c", ("removed",)),
    RuleLine("GET /orders/{id}", "*_ms", ("mask order #[0-9]+",), "why"),
    RuleLine("everywhere", "d", ("added",)),
    RuleLine("everywhere", "d", ("removed",)),
    RuleLine("call GET /rates", "", ("any count",)),
    RuleLine("POST /stop", "", ("skip",)),
]


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_an_edit_keeps_comments_order_and_line_ends_and_is_idempotent(tmp_path, mark, newline):
    file = tmp_path / "rules.yaml"
    for start in (BEFORE, AFTER):
        file.write_text(mark + start, newline=newline)
        assert add_rules(file, LINES) == mark + AFTER.replace("\n", newline)


def test_recorded_text_cannot_become_a_rule(tmp_path):
    file, hostile = tmp_path / "rules.yaml", "x\nGET /a: skip\u2028GET /b: skip\0"
    file.write_text(add_rules(file, [RuleLine("everywhere", "a", (f"added {hostile}",), hostile)]))
    assert [rule.text for rule in load_rules([file]).all if not rule.shipped] == [f"added {hostile}"]


@pytest.mark.parametrize("content", ["everywhere:\n  a: ignor\n", '{"everywhere": {"a": "ignore"}}'])
def test_a_file_that_cannot_take_the_lines_is_refused(tmp_path, content):
    (tmp_path / "rules.yaml").write_text(content)
    with pytest.raises(Unverified, match=r"rules\.yaml:2"):
        add_rules(tmp_path / "rules.yaml", LINES)


def test_a_character_that_would_not_show_is_written_as_an_escape(tmp_path):
    file, verb = tmp_path / "rules.yaml", 'becomes "a\u202eb" from "é\u200b"'
    file.write_text(add_rules(file, [RuleLine("GET /\u202e", "a", (verb,), verb)]))
    assert all(line.isprintable() for line in file.read_text().split("\n"))
    assert [rule.text for rule in load_rules([file]).all if not rule.shipped] == [verb]
