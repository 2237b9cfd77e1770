"""How mismatches become differences: one for each cause, with each distinct pair of values, under ids that stay."""

import random

import pytest

from samewire import reports
from samewire.rules.editor import render
from support.paper import ask, play, say

ID, OTHER_ID = "0b9c1d52-7f0e-4c55-9a31-6d2f8e4b7a10", "5e8a3c77-21d4-4b09-8f6c-a9417be2d3f5"
ORDER = {"id": 1, "total": 5, "state": "open", "items": [1, 2]}
CALL = ask("POST /mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "find"}})


def rpc(**members):
    return {"jsonrpc": "2.0", "id": 1, **members}


def changes(*pairs, line="GET /a"):
    return [(ask(line), {"state": old}, {"state": new}) for old, new in pairs]


@pytest.mark.parametrize(
    ("request_", "old", "new", "place", "error"),
    [
        (ask("GET /a"), ORDER, say({"error": {"message": "no such\ncolumn"}}, 500), "http status", "no such column"),
        (ask("GET /a"), ORDER, say("<html><style>p{}</style><h1>Oops</h1><p>at 12", 502), "http status", "Oops: at 12"),
        (ask("GET /a"), ORDER, say("<Error><Code>Denied</Code></Error>", 403), "http status", "Denied"),
        (CALL, rpc(result=ORDER), rpc(error={"code": -1, "message": "boom"}), "$.error", "-1: boom"),
        (CALL, rpc(result=ORDER), rpc(result={"isError": True, "content": [{"text": "no"}]}), "$.result.isError", "no"),
        (ask("POST /q", {"query": "{a}"}), {"data": ORDER}, {"errors": [{"message": "no"}]}, "$.errors", "no"),
    ],
)
def test_a_success_that_becomes_an_error_is_one_difference_that_quotes_it(request_, old, new, place, error):
    [found] = play((request_, old, new)).result.differences
    assert (found.place, found.error, found.refused) == (place, error, True)
    assert play((request_, old, new), rules=render(found.remedy)).result.verdict == "verified"


def test_an_error_that_becomes_a_success_is_one_difference_too():
    [found] = play((ask("GET /a"), say({"error": "forbidden"}, 403), ORDER)).result.differences
    assert (found.error, found.refused) == ("the recording had: forbidden", False)


def test_a_success_that_becomes_a_redirect_is_one_difference_too():
    [found] = play((ask("GET /a"), ORDER, say("", 302, Location="/login"))).result.differences
    assert (found.place, found.error) == ("http status", "it redirects to /login")


def test_a_rule_holds_where_one_of_its_headings_covers_another():
    steps = changes(("a", "b"), line="GET /users/me") + changes(("c", "d"), line="GET /users/17")
    assert play(*steps, rules=render(play(*steps).result.differences[0].remedy)).result.verdict == "verified"


def test_two_errors_with_one_status_are_compared_as_usual():
    played = play((ask("GET /a"), say({"a": 1, "b": 1}, 404), say({"a": 2, "b": 2}, 404)))
    assert played.places == [("$.a", "changed"), ("$.b", "changed")]


def test_once_a_rule_forgives_the_status_the_rest_shows():
    rules = "GET /a:\n  http status: becomes 404 from 200\n"
    played = play((ask("GET /a"), {"a": 1}, say({"b": 1}, 404)), rules=rules)
    assert played.places == [("$.a", "removed"), ("$.b", "added")]


def test_each_distinct_error_is_listed_and_comes_before_additions():
    steps = [(ask("GET /a"), {}, {f"new{n}": 1}) for n in range(120)]
    steps += [(CALL, rpc(result=1), rpc(error={"message": text})) for text in (f"no {ID}", f"no {OTHER_ID}", "full")]
    result = play(*steps).result
    assert [(pair.note, len(pair.steps)) for pair in result.differences[0].pairs] == [(f"no {ID}", 2), ("full", 1)]
    assert "full" in reports.text(result)


def test_blocked_steps_fold_under_the_first_cause_however_far_back():
    steps = [
        (ask("POST /a"), {"id": ID}, say({"error": "down"}, 500)),
        (ask(f"POST /a/{ID}/b"), {"id": OTHER_ID}, {}),
        (ask(f"GET /b/{OTHER_ID}"), {}, {}),
    ]
    assert [(each.steps, each.blocked) for each in play(*steps).result.differences] == [([1], [2, 3])]


def test_a_blocked_step_stands_under_the_difference_that_lost_its_value():
    steps = [(ask("POST /a"), {"note": 1, "id": ID}, {"id": None}), (ask(f"GET /a/{ID}"), {}, {})]
    assert {each.place: each.blocked for each in play(*steps).result.differences} == {"$.note": [], "$.id": [2]}


@pytest.mark.parametrize("form", ["text", *reports.FORMATS])
def test_no_pair_of_values_hides_another_in_any_report(form):
    steps = changes(*[("open", "active")] * 25, ("open", "cancelled")) + changes(("enabled", "banned"), line="GET /b")
    result = play(*steps).result
    assert [len(pair.steps) for pair in result.differences[0].pairs] == [25, 1, 1]
    text = (reports.FORMATS.get(form) or reports.text)(result)
    assert all(word in text for word in ("active", "cancelled", "banned", *(p.id for p in result.differences[0].pairs)))


def test_values_beyond_the_most_pairs_are_counted_and_accepted_too():
    result = play(*changes(*[("a", f"b{n}") for n in range(210)])).result
    [found] = result.differences
    assert (len(found.pairs), found.unlisted, len(found.remedy)) == (200, 10, 1)
    assert "188 more pairs" in reports.text(result) and "10 occurrences" in reports.text(result)


def test_a_number_that_is_now_a_string_is_one_pair_and_another_value_is_not():
    [found] = play(*changes(*[(n, str(n)) for n in range(250)], (5, "6"))).result.differences
    assert [line.verbs for line in found.remedy] == [("now a string (steps 1-250)", 'becomes "6" from 5 (step 251)')]
    assert [len(pair.steps) for pair in found.pairs] == [250, 1]


def test_an_id_stays_when_other_differences_go_and_when_fresh_values_are_new():
    def ids(fresh, rules=""):
        step = ask("POST /a"), {"a": 1, "b": f"made {ID}"}, {"a": 2, "b": f"built {fresh}"}
        return {each.place: (each.id, each.pairs[0].id) for each in play(step, rules=rules).result.differences}

    assert ids(OTHER_ID)["$.b"] == ids(OTHER_ID.replace("5", "6"), "everywhere:\n  a: ignore\n")["$.b"]


@pytest.mark.parametrize(
    ("rule", "cited"),
    [("$.a: any order", False), ("whole body: mask x", False), ("n: within 0.1", True), ("$.a: exact", True)],
)
def test_only_a_rule_that_has_a_say_is_cited(rule, cited):
    step = ask("GET /a"), {"a": [{"n": 1}]}, {"a": [{"n": 2}]}
    [found] = play(step, rules=f"everywhere:\n  {rule}\n").result.differences
    assert bool(found.rule) is cited


EXISTING_RULES = [
    "",
    "everywhere:\n  n: within 1\n",
    "GET /b:\n  $.v[*].n: within 1\neverywhere:\n  n: within 2\n",
    "GET /*:\n  $.v[0].n: ignore\n",
    "everywhere:\n  $.v[?@.k == 'x'].n: any number\n",
]


@pytest.mark.parametrize("seed", range(15))
def test_the_rule_for_a_pair_or_a_difference_removes_just_that_from_under_any_other_rules(seed):
    chance, rules = random.Random(seed), EXISTING_RULES[seed % len(EXISTING_RULES)]

    def body(values):
        return {"v": [{"k": key, "n": chance.choice(values)} for key in "xy"]}

    steps = [
        (ask(f"GET /{chance.choice('abcdef')}"), body([10]), body([10, 11, 12, 15, "10", None])) for _ in range(12)
    ]

    def left(more_rules):
        found = play(*steps, rules=rules + more_rules).result.differences
        return found, {(pair.id, step) for each in found for pair in each.pairs for step in pair.steps}

    differences, before = left("")
    for chosen in (differences[0], differences[-1].pairs[-1]):
        assert left(render(chosen.remedy))[1] == {each for each in before if not each[0].startswith(chosen.id)}


@pytest.mark.parametrize(
    ("first", "live", "is_hinted"),
    [
        ("POST /jobs", say({"state": "pending"}), True),
        ("POST /jobs", say({}, 404), True),
        ("GET /menu", say({}, 429), True),
        ("GET /menu", say({"state": "pending"}), False),
        ("POST /jobs", say({"state": "done", "owner": "ann"}), False),
        ("POST /jobs", say({"state": "done"}, Vary="Cookie"), False),
    ],
)
def test_pace_is_suggested_only_where_a_pause_could_be_the_cause(first, live, is_hinted):
    result = play((ask(first), {}, {}), (ask("GET /job"), {"state": "done"}, live), gap=3).result
    assert any("--pace" in hint for hint in result.differences[0].hints) == is_hinted


@pytest.mark.parametrize(("value", "places"), [(1, ["header content-type"]), (2, ["$.r.n", "header content-type"])])
def test_xml_that_was_sent_as_html_is_compared_value_by_value_once_its_media_type_is_right(value, places):
    old, new = say("<r><n>1</n></r>", Content_Type="text/html"), say(f"<r><n>{value}</n></r>", Content_Type="text/xml")
    assert sorted(place for place, _ in play((ask("GET /a"), old, new)).places) == places
