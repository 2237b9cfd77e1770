"""Where each explanation ends: one step past it, the verdict is `diverged`."""

import pytest

from samewire.events import End, Message, Request, Response
from samewire.judge import Judge, Terms, make_plan
from support.paper import NEW_ORIGIN, OLD_ORIGIN, ask, compared, play, rules_of, say

A = "1f0c7a52-8d3e-4b61-9a47-c25e80d1b936"
X, Y = "d47a1e09-3b6c-4f25-8e90-51c7b2a6f3d8", "92c5f8b1-e7d4-40a3-a658-0b1e4d9c7f26"
TOKEN = "Vq3Zr8Lm1XcB7nKt5WdJ9yHs2GfP6aEu"
CARRY = "POST /orders:\n  $.id: carry\n"
CREATE, READ = ask("POST /orders", {}), ask("GET /last")


def test_an_id_in_a_text_is_bound_like_any_other():
    played = play((CREATE, [f"task {A}"], [f"task {X}"]), (READ, [f"task {A}"], [f"task {Y}"]))
    assert played.outcomes == ["identical", "divergent"]


@pytest.mark.parametrize(("old", "new"), [(f"see {A}", f"see {TOKEN}"), (f"see {TOKEN}", f"see {A}")])
def test_an_id_is_no_secret(old, new):
    assert compared([old], [new]).result.verdict == "diverged"


@pytest.mark.parametrize("old", [A, "none"])
def test_what_a_rule_forgave_is_no_binding_for_other_places(old):
    steps = [(CREATE, {"id": A}, {"id": X}), (READ, {"v": old}, {"v": Y}), (READ, {"id": old}, {"id": Y})]
    assert play(*steps, rules="everywhere:\n  v: ignore\n").outcomes == ["identical", "identical", "divergent"]


def test_exact_holds_for_keys():
    assert compared({"v": {A: 1}}, {"v": {X: 1}}, "v: exact").result.verdict == "diverged"


@pytest.mark.parametrize(("old", "new"), [("A-1", "undefined"), ("A-1", ""), ("", "A-1"), ("A-1", "7"), ("7", "A-1")])
def test_a_carried_id_keeps_its_shape(old, new):
    assert play((CREATE, {"id": old}, {"id": new}), rules=CARRY).outcomes == ["divergent"]


@pytest.mark.parametrize("form", ["{}", "A-{}", "ORDER-{}", "/orders/{}", "/{}"])
@pytest.mark.parametrize("first", [1, 5])
def test_two_carried_ids_do_not_collapse(form, first):
    steps = [(CREATE, {"id": form.format(old)}, {"id": form.format(first)}) for old in (1, 2)]
    assert play(*steps, rules="POST /orders:\n  $.id: carry as order\n").outcomes == ["identical", "divergent"]


def test_a_carried_word_that_comes_back_as_recorded_is_wrong():
    steps = [(CREATE, {"id": "ORD-17"}, {"id": "ORD-18"}), (READ, ["ORD-17"], ["ORD-17"])]
    assert play(*steps, rules=CARRY).outcomes == ["identical", "divergent"]


@pytest.mark.parametrize(("old", "new"), [("100000", "100020"), ("100000", "aK3x9Zq1"), ("aK3x9Zq1", "100000")])
def test_an_offset_is_no_cursor(old, new):
    played = play((READ, {"cursor": old}, {"cursor": new}), (ask("POST /items", {"cursor": old}), {}, {}))
    assert played.outcomes[0] == "divergent"


def test_an_etag_is_carried_outside_a_condition_too():
    played = play((READ, say({}, ETag='"v1a2b3"'), say({}, ETag='"v7c8d9"')), (ask("PUT /a?version=v1a2b3"), {}, {}))
    assert played.sent[2].target == "/a?version=v7c8d9"


def test_a_stand_in_that_was_only_ever_refused_has_not_worked():
    request, refused = ask("GET /me", Authorization=f"Bearer {TOKEN}"), say({}, 403)
    assert play((request, refused, refused), (request, {}, refused)).result.verdict == "unverified"


def event(kind, time=0.0, sender="daemon", **fields):
    kinds = {each.kind: each for each in (Request, Response, Message, End)}
    return kinds[kind](1, time, sender, **fields)


def judged(recorded, live):
    """One GET, and the two sequences of events that answer it."""
    capture = [event("request", sender="peer", origin=OLD_ORIGIN, method="GET", target="/"), *recorded]
    judge = Judge(make_plan(capture), rules_of(""), Terms("", NEW_ORIGIN, OLD_ORIGIN))
    judge.expect(capture[0])
    judge.feed(judge.prepare(capture[0], 0.0))
    for each in recorded:
        judge.expect(each)
    assert not judge.complete
    for each in live:
        judge.feed(each)
    assert judge.complete
    return judge.result("capture.jsonl", []).verdict


OPEN = event("response", status=200, stream="events")


def test_a_binary_message_is_no_text():
    old, new = ([OPEN, event("message", body="a", binary=binary), event("end")] for binary in (False, True))
    assert [judged(old, old), judged(old, new)] == ["verified", "diverged"]


def test_a_body_in_place_of_a_stream_is_compared_as_its_one_message():
    def verdict(messages, body):
        recorded = [OPEN, *(event("message", body=each) for each in messages), event("end")]
        return judged(recorded, [event("response", status=200, body=body)])

    assert [verdict("a", "a"), verdict("a", "b"), verdict("", "b")] == ["verified", "diverged", "diverged"]


def test_a_stream_that_stayed_open_must_not_end_at_once():
    verdicts = [judged([OPEN, event("end", left, "peer")], [OPEN, event("end", 0.1)]) for left in (1, 30)]
    assert verdicts == ["verified", "diverged"]


@pytest.mark.parametrize("lacking", ["status", "cookies", "body"])
def test_only_what_an_imported_answer_lacks_is_left_uncompared(lacking):
    changes = {"status": {"status": 500}, "cookies": {"headers": (("Set-Cookie", "a=b"),)}, "body": {"digest": "9 ab"}}
    for part, change in changes.items():
        verdict = judged(
            [event("response", status=200, lacks=(lacking,))], [event("response", **{"status": 200} | change)]
        )
        assert verdict == ("verified" if part == lacking else "diverged")
