"""`--jobs`, on a fake transport and clock."""

import random
import uuid

import pytest

from samewire.replayer.read_ahead import ReadAhead
from support.fakes import FakeClock, FakeTransport
from support.paper import RECORDED_AT, ask, recorded, replayed, say

OLD, NEW = "3f6c1b9e-52d7-4a08-b1c4-7e90d2a5f813", "a81d47c2-0e6b-4f59-9d37-c5b28e10f6a4"


def run(*steps, gap=0.01, **flags):
    """A step is a request, the recorded answer and the live one, which takes a second. Returns when each was sent."""
    events = []
    for number, (request, old, _) in enumerate(steps, 1):
        pair = (ask(request) if isinstance(request, str) else request, old if hasattr(old, "status") else say(old))
        events += [event.replace(exchange=number, time=RECORDED_AT + number * gap) for event in pair]

    def candidate(request):
        new = steps[request.exchange - 1][2]
        return [1, new if hasattr(new, "status") else say(new)]

    transport = FakeTransport(candidate, FakeClock(RECORDED_AT + 1000))
    played = replayed(recorded(events), transport, **flags)
    return [round(seconds) for seconds in transport.sent_at], played


def same(*lines):
    return [(line, {"n": 1}, {"n": 1}) for line in lines]


@pytest.mark.parametrize(("jobs", "sent_at"), [(1, [0, 1, 2, 3, 4]), (2, [0, 0, 1, 1, 2]), (16, [0] * 5)])
def test_up_to_so_many_reads_are_under_way(jobs, sent_at):
    assert run(*same(*(f"GET /a/{n}" for n in range(5))), jobs=jobs)[0] == sent_at


def test_a_write_is_alone():
    assert run(*same("GET /a", "GET /b", "POST /c", "GET /d", "GET /e", "PUT /f"), jobs=8)[0] == [0, 0, 1, 2, 2, 3]


def test_a_query_that_is_posted_is_a_read_and_a_mutation_is_not():
    query, mutation = (ask("POST /graphql", {"query": f"{kind} A {{ a }}"}) for kind in ("query", "mutation"))
    assert run(*same(query, query, mutation, query), jobs=8)[0] == [0, 0, 1, 2]


@pytest.mark.parametrize(
    ("old", "new", "later", "rules", "carried"),
    [
        ({"id": OLD}, {"id": NEW}, ask(f"GET /items/{OLD}"), "", NEW),
        ({"item_id": 7}, {"item_id": 9}, ask("GET /items/7"), "everywhere:\n  item_id: carry", "/9"),
        (say({}, ETag='"a1"'), say({}, ETag='"b2"'), ask("GET /list", If_None_Match='"a1"'), "", ""),
        (
            say({}, Set_Cookie=f"sid={OLD}"),
            say({}, Set_Cookie=f"sid={NEW}"),
            ask("GET /b", Cookie=f"sid={OLD}"),
            "",
            NEW,
        ),
        ({}, {}, ask("GET /b?since=2027-01-15T08%3A00%3A00Z"), "", ""),
    ],
    ids=["an id", "a small id", "an ETag", "a cookie", "a time"],
)
def test_a_read_waits_for_the_answer_that_gives_it_a_value(old, new, later, rules, carried):
    sent_at, played = run(("GET /list", old, new), *same("GET /other", later, "GET /last"), jobs=8, rules=rules)
    assert sent_at == [0, 0, 1, 1]
    assert carried in played.sent[3].text()


def test_a_read_that_went_out_with_a_stale_value_is_sent_again(monkeypatch):
    monkeypatch.setattr(ReadAhead, "_may_need_an_answer", lambda *_: False)
    sent_at, played = run(("GET /list", {"id": OLD}, {"id": NEW}), *same(f"GET /items/{OLD}"), jobs=8)
    assert (sent_at, played.sent[2].target, played.result.verdict) == ([0, 0, 1], f"/items/{NEW}", "verified")


def test_nothing_is_sent_past_until_or_under_skip():
    steps = same("GET /a", "GET /b", "GET /c", "GET /d", "GET /e")
    assert list(run(*steps, jobs=8, until=4, rules="GET /b: skip")[1].sent) == [1, 3, 4]


def test_a_pause_that_pace_keeps_is_kept():
    assert run(*same("GET /a", "GET /b"), gap=2, jobs=8, pace=5)[0] == [0, 3]


@pytest.mark.parametrize("seed", range(20))
def test_any_replay_ends_as_the_serial_one_does(seed):
    draws, ids, steps = random.Random(seed), [], []
    for _ in range(30):
        old, new = (str(uuid.UUID(int=draws.getrandbits(128), version=4)) for _ in range(2))
        path = f"/items/{draws.choice(ids[-3:])}" if ids and draws.random() < 0.4 else "/items"
        live = draws.choices([{"id": new, "n": 1}, {"id": new, "n": 2}, say({}, 500)], [10, 1, 1])[0]
        steps.append((f"{draws.choices(['GET', 'POST'], [5, 1])[0]} {path}", {"id": old, "n": 1}, live))
        ids.append(old)
    (serial_times, serial), (times, parallel) = run(*steps), run(*steps, jobs=4)
    assert (parallel.outcomes, parallel.places) == (serial.outcomes, serial.places)
    assert [(each.walked, each.text()) for each in parallel.trace] == [(e.walked, e.text()) for e in serial.trace]
    assert len(times) == len(serial_times) and times[-1] < serial_times[-1]
