"""A recorded wait for a job is a wait at replay, however many polls it takes."""

from itertools import chain, repeat

import pytest

import samewire
from samewire.events import End, Event, Message
from support import Server, answer
from support.fakes import FakeClock, FakeTransport
from support.paper import RECORDED_AT, ask, recorded, replayed, say

POLL, FILE = ask("GET /jobs/7"), (ask("GET /jobs/7/file"), {"rows": 12})
QUEUED, PENDING, FAILED = ({"status": word, "owner": "ann"} for word in ("queued", "pending", "failed"))
DONE = {"status": "done", "owner": "ann", "rows": 12}


def script(reply):
    if isinstance(reply, list):
        return reply
    return [reply if isinstance(reply, Event) else say(reply)]


def played(steps, live, is_poll=lambda request: request.path == "/jobs/7", **flags):
    """The polls get `live` in turn, and its last from then on. Any other step gets its recorded answer."""
    events = [
        event.replace(exchange=number, time=RECORDED_AT + number)
        for number, (request, reply) in enumerate(steps, 1)
        for event in (request, *script(reply))
    ]
    turns = chain(live, repeat(live[-1]))

    def candidate(request):
        reply = next(turns) if is_poll(request) else steps[request.exchange - 1][1]
        return [0.01, *script(reply(request) if callable(reply) else reply)]

    transport = FakeTransport(candidate, FakeClock(RECORDED_AT + 1000))
    outcome = replayed(recorded(events), transport, **flags)
    outcome.paths, outcome.elapsed = [each.path for each in transport.sent], transport.clock.elapsed
    return outcome


def polled(was, live, **flags):
    return played([*((POLL, each) for each in was), FILE], live, **flags)


def progress(*figures):
    return [{"progress": each} for each in figures]


@pytest.mark.parametrize(
    ("was", "live"),
    [
        ([PENDING, PENDING, DONE], [DONE]),
        ([PENDING, DONE], [QUEUED] * 3 + [PENDING | {"eta": 3}] * 9 + [DONE]),
        ([QUEUED, PENDING, DONE, DONE], [PENDING] * 7 + [DONE]),
        ([say("", 202), say("a,b")], [say("", 202)] * 5 + [say("a,b")]),
        ([say("", 404), say("", 404), say("", 303, Location="/f")], [say("", 303, Location="/f")]),
        ([PENDING, say("", 304), say("", 304), DONE], [PENDING] * 6 + [DONE]),
        ([PENDING, {"rows": 12}], [{"rows": 12}]),
        ([QUEUED, PENDING | {"by": "w"}, DONE | {"by": "w"}], [QUEUED] * 4 + [DONE | {"by": "w"}]),
        ([PENDING | {"by": "w"}, DONE | {"by": "w"}], [QUEUED | {"by": None}, DONE | {"by": "w"}]),
        ([{"status": 0}, {"status": 1}, {"status": 2}], [{"status": 0}] * 5 + [{"status": 2}]),
        ([{"state": "in-progress"}, {"state": "all-done"}], [{"state": "in-progress"}] * 3 + [{"state": "all-done"}]),
        (
            [PENDING | {"errors": []}, DONE | {"errors": []}],
            [{**PENDING, "status": "rendering", "errors": []}] * 3 + [DONE | {"errors": []}],
        ),
        (progress(10, 60, 100), progress(0, 5, 20, 70, 99, 100)),
        ([{"done": False, "ok": True}, {"done": True, "ok": True}], [{"done": True, "ok": True}]),
        ([{"items": []}] * 2 + [{"items": [{"n": 1}]}], [{"items": []}] * 5 + [{"items": [{"n": 1}]}]),
        (["<html><p>Processing</p></html>", "<html><p>Thanks</p></html>"], ["<html><p>Thanks</p></html>"]),
    ],
)
@pytest.mark.parametrize("jobs", [1, 4])
def test_fewer_or_more_polls_verify_and_the_next_step_comes_after_the_last(was, live, jobs):
    outcome = polled(was, live, jobs=jobs)
    assert outcome.result.verdict == "verified"
    assert outcome.paths[-1] == "/jobs/7/file" and len(outcome.paths) > len(live)


@pytest.mark.parametrize(
    ("live", "step", "shown"),
    [
        ([PENDING, PENDING, FAILED], 3, "failed"),
        ([PENDING], 3, "pending"),
        ([PENDING, PENDING, DONE | {"rows": 11}], 3, "11"),
        ([DONE | {"rows": 11}, DONE], 1, "11"),
        ([PENDING, FAILED, DONE], 2, "failed"),
        ([PENDING] * 6 + [FAILED, DONE], 3, "failed"),
        ([PENDING | {"status": "undefined"}, DONE], 1, "undefined"),
        ([PENDING | {"error": "boom"}, DONE], 1, "boom"),
        ([PENDING, say({}, 500), DONE], 2, "500"),
        ([PENDING] * 6 + [say({}, 500), DONE], 3, "500"),
        ([PENDING, {"state": "pending", "owner": "ann"}, DONE], 2, "$.status"),
        ([PENDING | {"owner": "bob"}, DONE], 1, "bob"),
    ],
)
def test_a_wait_that_goes_wrong_is_reported_with_the_answer(live, step, shown):
    outcome = polled([PENDING, PENDING, DONE], live)
    assert [each.number for each in outcome.result.steps if each.outcome != "identical"] == [step]
    assert shown in repr(outcome.result.differences)


@pytest.mark.parametrize(
    ("was", "live"),
    [
        ([{"status": "ok", "n": n} for n in (1, 2, 3)], [{"status": "ok", "n": n} for n in (0, 1, 2, 3)]),
        ([{"n": n} for n in (98, 99, 100)], [{"n": 100}]),
        ([{"next": word} for word in ("anvil", "bell", "cog")], [{"next": word} for word in ("anvil", "axe", "cog")]),
        (["Saved. Your orders", "Your orders"], ["Your orders"]),
        ([{}, {}, say({}, 429)], [{}] * 4 + [say({}, 429)]),
        ([say({}, 429), {}], [{}]),
        ([{"note": "once"}, say({}, 404)], [say({}, 404)]),
    ],
)
def test_a_counter_a_queue_a_flash_a_limit_and_a_note_that_burns_are_no_waits(was, live):
    outcome = polled(was, live)
    assert outcome.result.verdict == "diverged" and len(outcome.paths) == len(was) + 1


ANN, BOB = ({"Authorization": f"Bearer {each}"} for each in ("q7Zk2LmX9vRt4Bw8", "Hs3Nd8Yp1Gc6Tf5J"))
ANNS = ask("GET /jobs/7", **ANN)
STARTED = ask("POST /jobs", **ANN), say({"id": 7}, 202)


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        ([(ANNS, PENDING), (ask("GET /other", **ANN), {}), (ANNS, DONE)], "verified"),
        ([(ask("GET /jobs/7?_=1"), PENDING), (ask("GET /jobs/7?_=2"), DONE)], "verified"),
        ([(ask("GET /jobs/7?part=1"), PENDING), (ask("GET /jobs/7?part=2"), DONE)], "diverged"),
        ([(ANNS, PENDING), (ask("GET /jobs/7", **BOB), DONE)], "diverged"),
        ([(ANNS, PENDING), (ask("POST /pay", **ANN), {}), (ANNS, DONE)], "diverged"),
        ([(ANNS, PENDING), (ask("POST /pay", **BOB), {}), (ANNS, DONE)], "diverged"),
        ([(ANNS, PENDING), (ask("POST /pay", **BOB), {}), (ANNS, PENDING), (ANNS, DONE)], "verified"),
        ([STARTED, (ANNS, PENDING), (ask("POST /pay", **BOB), {}), (ANNS, DONE)], "verified"),
        ([STARTED, (ANNS, PENDING), (ask("POST /jobs/7/approve", **BOB), {}), (ANNS, DONE)], "diverged"),
    ],
)
def test_only_equal_reads_are_polls_and_a_write_that_may_be_the_cause_parts_them(steps, verdict):
    assert played(steps, [DONE]).result.verdict == verdict


def test_a_graphql_query_is_polled_and_an_error_in_its_200_ends_the_wait():
    query = ask("POST /graphql", {"query": "{ job(id: 7) { status } }"})
    steps = [(query, {"data": PENDING}), (query, {"data": DONE})]
    slow = [{"data": PENDING}] * 4
    assert played(steps, [*slow, {"data": DONE}], lambda _: True).result.verdict == "verified"
    broken = [*slow, {"errors": [{"message": "boom"}]}, {"data": DONE}]
    assert played(steps, broken, lambda _: True).result.verdict == "diverged"


@pytest.mark.parametrize(
    ("live", "verdict"), [([DONE], "verified"), ([PENDING] * 5 + [DONE], "verified"), ([FAILED], "diverged")]
)
def test_an_mcp_read_is_polled_though_its_answers_are_streams(live, verdict):
    def streamed(request, state):
        result = {"jsonrpc": "2.0", "id": request.exchange, "result": {"contents": [{"text": say(state).body}]}}
        return [say().replace(stream="events"), Message(0, 0, "daemon", body=say(result).body), End(0, 0, "daemon")]

    reads = [ask("POST /mcp", {"jsonrpc": "2.0", "id": n, "method": "resources/read"}) for n in (1, 2, 3)]
    steps = [
        (read, streamed(read.replace(exchange=n), [PENDING, PENDING, DONE][n - 1])) for n, read in enumerate(reads, 1)
    ]
    replies = [lambda request, state=state: streamed(request, state) for state in live]
    assert played(steps, replies, lambda _: True).result.verdict == verdict


def test_polls_are_paced_and_only_the_first_job_that_never_ends_costs_the_timeout():
    steps = [(ask(f"GET /jobs/{n}"), state) for n in range(10) for state in (PENDING, DONE)]
    outcome = played(steps, [PENDING], lambda _: True, timeout=60)
    assert outcome.outcomes == ["identical", "divergent"] * 10
    assert 60 < outcome.elapsed < 100 and len(outcome.paths) < 400


def test_a_number_that_is_a_string_only_while_the_job_runs_is_reported():
    was = [PENDING | {"rows": 1}, PENDING | {"rows": 5}, DONE]
    assert polled(was, [PENDING | {"rows": "NaN"}, DONE]).places == [("$.rows", "type")]


def test_a_job_that_has_failed_is_not_waited_for():
    outcome = polled([PENDING, DONE], [PENDING] * 3 + [FAILED], timeout=60)
    assert outcome.outcomes[1] == "divergent" and outcome.elapsed < 5


def test_a_repeated_poll_raises_the_count_of_http_digest_for_all_later_requests():
    def signed(path, count):
        fields = (
            f'username="ann", realm="r", nonce="n", uri="{path}", qop=auth, nc={count:08x}, cnonce="c", response="0"'
        )
        return ask(f"GET {path}", Authorization=f"Digest {fields}")

    counts = []

    def is_poll(request):
        counts.append(int(request.header("authorization").partition(" nc=")[2][:8], 16))
        return request.path == "/jobs/7"

    steps = [(signed("/jobs/7", 1), PENDING), (signed("/jobs/7", 2), DONE), (signed("/file", 3), {})]
    assert played(steps, [PENDING] * 4 + [DONE], is_poll).result.verdict == "verified"
    assert counts == [1, 2, 3, 4, 5, 6]


def job(*states):
    turns = chain(states, repeat(states[-1]))
    return Server(lambda request: answer(next(turns) if request.target == "/jobs/7" else {"rows": 12}))


@pytest.mark.parametrize(("old", "new"), [(0, 6), (6, 0)])
@pytest.mark.parametrize("end", ["done", "failed"])
def test_a_wait_survives_into_the_baseline_of_other_data_and_diff_agrees(bench, old, new, end):
    bench.record((POLL, PENDING), (POLL, PENDING), (POLL, DONE), FILE)
    pending, done, baseline = PENDING | {"owner": "eve"}, DONE | {"owner": "eve"}, bench.folder / "baseline.jsonl"
    with job(*[pending] * old, done) as first, job(*[pending] * new, done | {"status": end}) as second:
        flags = {"timeout": 30 if end == "done" else 0.5, "trace": bench.trace, "save_capture": baseline}
        result = samewire.compare(bench.capture, first.url, second.url, strict=False, **flags)
    assert result.verdict == ("verified" if end == "done" else "diverged") and result.old_runs.reproduced == 100
    assert samewire.diff(baseline, bench.trace, strict=False).verdict == result.verdict
