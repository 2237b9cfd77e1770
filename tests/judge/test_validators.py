"""An ETag or a date stands for the content of its own URL."""

import pytest

from support.paper import ask, play, say

MAY, JUNE, JULY = (f"Mon, 01 {month} 2026 08:00:00 GMT" for month in ("May", "Jun", "Jul"))
KINDS = [
    ("ETag", "If_None_Match", 'W/"e-19a1"', 'W/"e-19b7"', 'W/"e-19c4"'),
    ("Last_Modified", "If_Modified_Since", MAY, JUNE, JULY),
]
each_kind = pytest.mark.parametrize(("name", "condition", "first", "second", "third"), KINDS, ids=["ETag", "date"])


def server(name, condition, validator, text="a", answers_304=True):
    def answer(request):
        is_fresh = answers_304 and request.header(condition.replace("_", "-").lower()) == validator
        return say("", 304, **{name: validator}) if is_fresh else say({"text": text}, **{name: validator})

    return answer


def visits(lines, old, new):
    """Each of `old` and `new` has a server for each path."""
    return play(*((request, old[request.path](request), new[request.path]) for request in lines))


@each_kind
def test_two_files_may_share_a_validator_in_one_install_only(name, condition, first, second, third):
    one = {path: server(name, condition, first) for path in ("/a.json", "/b.json")}
    two = {"/a.json": server(name, condition, second), "/b.json": server(name, condition, third)}
    cold = [ask("GET /a.json"), ask("GET /b.json")]
    for old, new, sent in ((one, two, (first, first)), (two, one, (second, third))):
        warm = [ask(f"GET {path}", **{condition: value}) for path, value in zip(old, sent, strict=True)]
        assert visits(cold + warm, old, new).result.verdict == "verified"


@each_kind
@pytest.mark.parametrize(
    ("change", "outcomes"),
    [
        ({}, "iii"),
        ({"text": "b"}, "ddi"),
        ({"answers_304": False}, "iid"),
    ],
)
def test_a_200_replaces_a_304_if_the_validator_moved(name, condition, first, second, third, change, outcomes):
    warm = ask("GET /a", **{condition: first})
    old, new = server(name, condition, first), server(name, condition, second, **change)
    played = visits([warm, ask("GET /a"), warm], {"/a": old}, {"/a": new})
    assert "".join(outcome[0] for outcome in played.outcomes) == outcomes


@each_kind
def test_a_200_does_not_replace_a_304_if_the_validator_stayed(name, condition, first, second, third):
    old, new = server(name, condition, first), server(name, condition, first, answers_304=False)
    played = visits([ask("GET /a", **{condition: first}), ask("GET /a")], {"/a": old}, {"/a": new})
    assert played.outcomes == ["divergent", "identical"]


@each_kind
def test_a_200_does_not_replace_a_304_whose_content_is_unknown(name, condition, first, second, third):
    old, new = server(name, condition, first), server(name, condition, second)
    [difference] = visits([ask("GET /a", **{condition: first})], {"/a": old}, {"/a": new}).result.differences
    assert difference.place == "http status" and "empty cache" in difference.hints[0]


@each_kind
def test_a_validator_must_stay_and_keep_its_form(name, condition, first, second, third):
    def outcomes(*live):
        return play(*((ask("GET /a"), say({}, **{name: first}), say({}, **each)) for each in live)).outcomes

    assert outcomes({name: second}, {name: second}) == ["identical", "identical"]
    assert outcomes({name: second}, {name: third}) == ["identical", "divergent"]
    assert outcomes({}, {name: "undefined"}) == ["divergent", "divergent"]


def test_a_read_must_give_the_etag_that_the_write_gave():
    def played(live):
        write = ask("POST /notes"), say({}, ETag='"a1"'), say({}, ETag='"b2"')
        return play(write, (ask("GET /notes/1"), say({}, ETag='"a1"'), say({}, ETag=live)))

    assert [played(live).result.verdict for live in ('"b2"', '"c3"')] == ["verified", "diverged"]
