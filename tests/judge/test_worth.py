"""What a result says that its pass is worth."""

import pytest

from samewire import reports
from samewire.model.results import Strictness
from support.paper import ask, play, say

ID, OTHER_ID = "0b9c1d52-7f0e-4c55-9a31-6d2f8e4b7a10", "5e8a3c77-21d4-4b09-8f6c-a9417be2d3f5"
BODY = {"a": 1, "b": {"c": "x", "d": [1, 2, 3]}, "e": '{"f": 1, "g": 2, "h": 3}'}  # with status and type, 10 values


def result_of(rule, old=BODY, new=BODY, steps=1):
    return play(*[(ask("GET /a"), old, new)] * steps, rules=f"GET /a:\n  {rule}\n").result


@pytest.mark.parametrize(
    ("rule", "loosened"),
    [
        ("a: exact", 0),
        ("d: any order", 0),
        ("a: within 1", 1),
        ("b: ignore", 4),
        ("g: any number", 1),
        ("$..*: ignore", 8),
    ],
)
def test_a_value_under_a_loosening_rule_is_not_strict_even_if_it_was_equal(rule, loosened):
    assert result_of(rule).strictness == Strictness(strict=10 - loosened, loosened=loosened)


def test_each_value_is_counted_once_by_what_became_of_it():
    steps = [
        (ask("GET /a"), {"owner": ID}, {"owner": OTHER_ID}),
        (ask("GET /b"), {"owner": ID}, {"owner": OTHER_ID}),
        (ask("POST /stop"), {"n": 1}, {}),
    ]
    result = play(*steps, rules="POST /stop: skip\n").result
    assert result.strictness == Strictness(strict=4, explained=1, guessed=1, uncompared=3)
    assert "Checked: 45% of 9 recorded values had to be equal" in reports.text(result)


def test_many_answers_of_one_endpoint_are_estimated_and_the_report_says_so():
    body = {"kept": list(range(298)), "dropped": list(range(100))}
    result = result_of("dropped: ignore", body, body, steps=20)
    assert result.strictness == Strictness(strict=6000, loosened=2000, estimated=True)
    assert "75% of about 8,000" in reports.text(result)


@pytest.mark.parametrize(
    ("rule", "warns"),
    [
        ("$..*: ignore", True),
        ("whole body: any string", True),
        ("whole body: mask (?s).+", True),
        ("$.*: [any number, any string, any object]", True),
        ("b: ignore", False),
        ("$..*: within 1", False),
    ],
)
def test_a_rule_that_leaves_an_endpoint_unchecked_is_warned_of(rule, warns):
    assert ["leaves GET /a unchecked" in warning for warning in result_of(rule).warnings] == [True] * warns


def test_a_page_is_counted_by_its_texts_and_attributes():
    page = say('<html><p class="a">one</p><footer>two</footer></html>', Content_Type="text/html")
    assert result_of("$..footer['#text']: ignore", page, page).strictness == Strictness(strict=4, loosened=1)


def test_each_rule_has_its_heading_its_steps_and_an_example_also_under_as_before():
    rules = "everywhere:\n  n: within 1\nGET /a:\n  n: [becomes 9 from 1, as before]\n"
    result = play(*[(ask("GET /a"), {"n": 1}, {"n": n}) for n in (2, 9, 0)], rules=rules).result
    uses = [(rule.heading, rule.steps, rule.example) for rule in result.rules if not rule.shipped]
    assert uses == [("everywhere", (1, 3), "$.n: 1 -> 2"), ("GET /a", (2,), "$.n: 1 -> 9")]


def test_a_line_that_an_alias_repeats_is_used_if_it_forgave_under_one_heading():
    rules = "GET /a: &noise\n  n: within 1\n  m: within 1\nGET /b: *noise\n"
    result = play((ask("GET /a"), {"n": 1}, {"n": 2}), rules=rules).result
    assert {rule.text for rule in result.unused_rules()} == {"m: within 1"}


@pytest.mark.parametrize("form", ["text", *reports.FORMATS])
def test_every_report_lists_a_guess_with_a_rule_that_does_check_it(form):
    step = ask("GET /a"), {"owner": ID}, {"owner": OTHER_ID}
    assert "`$.owner: exact`" in (reports.FORMATS.get(form) or reports.text)(play(step).result)
    assert play(step, rules="GET /a:\n  $.owner: exact\n").outcomes == ["divergent"]


def test_an_accepted_change_did_not_have_to_be_equal():
    rules = "everywhere:\n  $.a: becomes 2 from 1\n  $.b: removed\n  $.c: added\n"
    same = play((ask("GET /a"), {"a": 1, "b": [1, 2]}, {"a": 1, "b": [1, 2]}), rules=rules).result.strictness
    changed = play((ask("GET /a"), {"a": 1, "b": [1, 2]}, {"a": 2, "c": 1}), rules=rules).result.strictness
    assert (same.accepted, changed.accepted, changed.strict) == (0, 3, same.strict - 3)
