"""When replay sends and how long it waits: the real scheduler, on a fake transport and clock."""

import pytest

from samewire.events import TIMED_OUT, End, Message, Request
from samewire.replayer.listeners import Call
from samewire.rules.editor import render
from support.fakes import FakeClock, FakeTransport
from support.paper import RECORDED_AT, ask, recorded, replayed, say

OK, STREAM = say("ok"), say().replace(stream="events")
END, LEAVES = End(0, 0, "daemon"), End(0, 0, "peer")
CALL = ask("POST /hook").replace(sender="daemon", origin="http://hooks.test")


def tells(text, sender="daemon"):
    return Message(0, 0, sender, body=text)


def step(exchange, seconds, line="GET /a"):
    return [(seconds, exchange, ask(line)), (seconds + 0.01, exchange, OK)]


class Replay:
    """`timeline` holds the seconds, exchange and event of a recording. `scripts` are the candidate's, in turn."""

    def __init__(self, timeline, *scripts, **flags):
        events = [event.replace(exchange=exchange, time=RECORDED_AT + seconds) for seconds, exchange, event in timeline]
        turns = iter(scripts)
        self.transport = FakeTransport(lambda _: next(turns, scripts[-1]), FakeClock(RECORDED_AT + 1000))
        self.capture, self.flags = recorded(events), flags

    def run(self):
        self.played = replayed(self.capture, self.transport, **self.flags)
        self.sent_at, self.elapsed = self.transport.sent_at, round(self.transport.clock.elapsed, 3)
        self.outcomes, self.result = self.played.outcomes, self.played.result
        return self


def test_a_step_waits_for_the_answer_before_it_and_for_nothing_else():
    assert Replay([*step(1, 0), *step(2, 60), *step(3, 61)], [2, OK]).run().sent_at == [0, 2, 4]


@pytest.mark.parametrize(("pace", "sent_at"), [(0.1, [0, 0.1, 0.2]), (5, [0, 0.24, 5.24])])
def test_pace_keeps_short_pauses_whole_and_cuts_long_ones(pace, sent_at):
    assert Replay([*step(1, 0), *step(2, 0.25), *step(3, 60)], [OK], pace=pace).run().sent_at == sent_at


@pytest.mark.parametrize(("judging", "sent_at"), [(0, [0, 1, 2.005]), (0.003, [0, 1.003, 2.008])])
def test_a_write_comes_a_few_milliseconds_after_the_last_answer_if_times_are_that_fine(judging, sent_at):
    stamped = say({"at": "2020-01-15T08:00:00.123Z"})
    timeline = [(0, 1, ask("GET /a")), (0, 1, stamped), *step(2, 1), *step(3, 2, "POST /a")]
    assert Replay(timeline, [1, stamped], [1, OK], between=judging).run().sent_at == sent_at


def test_a_step_that_overlapped_the_next_gets_a_head_start_and_is_not_waited_for():
    timeline = [(0, 1, ask("GET /poll")), *step(2, 1), *step(3, 2), (3, 1, OK)]
    replay = Replay(timeline, [9, OK], [OK]).run()
    assert (replay.sent_at, replay.result.verdict) == ([0, 0.2, 0.2], "verified")


def test_an_answer_that_never_comes_costs_one_timeout_and_the_walk_goes_on():
    replay = Replay([*step(1, 0), *step(2, 1)], [], [OK], timeout=7).run()
    assert (replay.sent_at, replay.outcomes) == ([0, 7], ["errored", "identical"])
    assert replay.played.trace[1].error == TIMED_OUT


def test_a_step_waits_for_the_message_that_came_before_it():
    timeline = [(0, 1, ask("GET /feed")), (0, 1, STREAM), (1, 1, tells("a")), *step(2, 2), (3, 1, END)]
    replay = Replay(timeline, [STREAM, 4, tells("a"), END], [OK]).run()
    assert (replay.sent_at, replay.result.verdict) == ([0, 4], "verified")


def test_a_silent_stream_costs_one_timeout_however_many_messages_it_owes():
    timeline = [(0, 1, ask("GET /feed")), (0, 1, STREAM), *((n, 1, tells(str(n))) for n in range(50)), (50, 1, END)]
    replay = Replay(timeline, [STREAM], timeout=7).run()
    assert (replay.elapsed, replay.result.verdict) == (7.3, "diverged")


def test_the_messages_of_a_request_that_streams_go_out_before_its_answer():
    request = ask("POST /upload").replace(stream="lines")
    timeline = [(0, 1, request), (1, 1, tells("a", "peer")), (2, 1, tells("b", "peer")), (3, 1, OK)]
    replay = Replay(timeline, [], [], [OK]).run()
    assert [event.body for event in replay.transport.sent] == ["", "a", "b"]
    assert (replay.elapsed, replay.result.verdict) == (0, "verified")


@pytest.mark.parametrize(("script", "verdict"), [([], "verified"), ([1.5, tells("more")], "diverged")])
def test_a_client_leaves_only_after_listening_for_more(script, verdict):
    timeline = [(0, 1, ask("GET /feed")), (0, 1, STREAM), (0, 1, tells("a")), (600, 1, LEAVES)]
    replay = Replay(timeline, [STREAM, tells("a"), *script]).run()
    assert (replay.sent_at, replay.result.verdict) == ([0, 2.3], verdict)


def test_a_periodic_stream_is_left_before_its_next_message():
    timeline = [(0, 1, ask("GET /feed")), (0, 1, STREAM), *((n, 1, tells("tick")) for n in (1, 2, 3)), (3.9, 1, LEAVES)]
    replay = Replay(timeline, [STREAM, *[1, tells("tick")] * 9]).run()
    assert (replay.sent_at, replay.result.verdict) == ([0, 3], "verified")


@pytest.mark.parametrize(("second", "sent_at", "verdict"), [(60, [0, 0, 3], "verified"), (0.02, [0, 0], "diverged")])
def test_a_429_is_waited_out_only_while_replay_is_ahead_of_the_recording(second, sent_at, verdict):
    replay = Replay([*step(1, 0), *step(2, second)], [OK], [say("", 429, Retry_After="3")], [OK]).run()
    assert (replay.sent_at, replay.result.verdict) == (sent_at, verdict)


def test_until_closes_an_open_stream_and_sends_nothing_later():
    timeline = [(0, 1, ask("GET /feed")), (0, 1, STREAM), *step(2, 1), (2, 1, tells("a")), (3, 1, END)]
    replay = Replay(timeline, [STREAM], until=1).run()
    assert (replay.sent_at, replay.elapsed, replay.outcomes) == ([0], 0.2, ["identical", "skipped"])


@pytest.mark.parametrize(("delay", "sent_at", "verdict"), [(3, [0, 3], "verified"), (7, [0, 6], "diverged")])
def test_a_step_waits_for_the_call_before_it_for_its_recorded_delay_plus_settle(delay, sent_at, verdict):
    timeline = [*step(1, 0), (1, 2, CALL), (1, 2, OK.replace(sender="peer")), *step(3, 2)]
    replay = Replay(timeline, [OK, delay, lambda: replay.transport.calls.answer(Call(CALL))], [OK])
    assert (replay.run().sent_at, replay.result.verdict) == (sent_at, verdict)


@pytest.mark.parametrize(("slow", "answered_at", "verdict"), [(2, 2, "verified"), (9, 5.01, "diverged")])
def test_an_early_call_is_held_until_its_step_is_sent_or_settle_has_passed(slow, answered_at, verdict):
    timeline = [*step(1, 0), *step(2, 1), (2, 3, CALL), (2, 3, OK.replace(sender="peer"))]
    call, answers = Call(CALL), []
    call.answer = lambda _: answers.append(replay.transport.clock.elapsed)
    replay = Replay(timeline, [lambda: replay.transport.calls.answer(call), slow, OK], [OK])
    assert (replay.run().result.verdict, answers) == (verdict, [answered_at])
    assert any(isinstance(event, Request) and event.sender == "daemon" for event in replay.played.trace)


def test_a_new_key_in_a_call_is_no_addition():
    old, new = (
        ask("POST /hook", body).replace(sender="daemon", origin=CALL.origin) for body in ({"a": 1}, {"a": 1, "b": ""})
    )
    timeline = [*step(1, 0), (1, 2, old), (1, 2, OK.replace(sender="peer"))]
    replay = Replay(timeline, [OK, lambda: replay.transport.calls.answer(Call(new))])
    assert [(each.place, each.harm) for each in replay.run().result.differences] == [("$.b", "breaking")]


def test_a_candidate_that_has_stopped_answering_is_given_up_on():
    timeline = [event for number in range(1, 201) for event in step(number, number)]
    replay = Replay(timeline, [OK], [], [], [], [], [OK], []).run()
    assert (len(replay.sent_at), replay.elapsed, replay.result.verdict) == (11, 9 * 30, "diverged")
    assert replay.outcomes.count("errored") == 198
    assert "stopped answering" in replay.result.differences[-1].candidate


SOCKET = say(status=101).replace(stream="websocket")


def test_a_websocket_that_the_candidate_now_closes_can_be_accepted_with_just_that_code():
    def closed(code, rules=""):
        timeline = [(0, 1, ask("GET /live")), (0.1, 1, SOCKET), (0.2, 1, tells("hello")), (9, 1, LEAVES)]
        return Replay(timeline, [SOCKET, tells("hello"), END.replace(status=code)], rules=rules).run().result

    accepted = render(closed(1000).differences[0].remedy)
    assert [closed(code, accepted).verdict for code in (1000, 1011)] == ["verified", "diverged"]


def test_a_websocket_that_the_candidate_no_longer_closes_can_be_accepted_but_not_a_lost_message():
    def left_open(*said, rules=""):
        timeline = [
            (0, 1, ask("GET /live")),
            (0.1, 1, SOCKET),
            (0.2, 1, tells("hello")),
            (1, 1, END.replace(status=1000)),
        ]
        return Replay(timeline, [SOCKET, *said], rules=rules).run().result

    accepted = render(left_open(tells("hello")).differences[0].remedy)
    assert left_open(tells("hello"), rules=accepted).verdict == "verified"
    assert left_open(rules=accepted).verdict == "diverged"


@pytest.mark.parametrize("head", [STREAM, SOCKET], ids=["events", "websocket"])
@pytest.mark.parametrize(
    ("value", "beat", "other"),
    [
        ('{"type":"ping"}', tells('{"type": "ping", "at": 7}'), '{"type": "order", "then": {"type": "ping"}}'),
        ("ping", tells('{"op": "ping", "at": 7}'), '{"text": "ping me"}'),
        ("ping", tells('42["ping", 7]'), '42["chat", "ping me"]'),
        ('{"type":6}', tells('{"type":6}\x1e'), '{"type":6}\x1e{"type":1}\x1e'),
        ("hb", tells('[{"topic": "hb", "data": 7}]'), '[{"topic": "hb"}, {"topic": "deploy"}]'),
        ('{"topic":"hb"}', tells('[{"topic": "hb"}, {"topic": "hb", "data": 7}]'), "[]"),
        ("ping", tells("ping 7"), "shipping"),
        ('"ping"', tells('"ping"'), '"pong"'),
        ("2", tells("2"), '{"total": 2}'),
        ("ping", tells("{}").replace(headers=(("type", "ping"),)), "{}"),
        ('{"type":"ping"}', tells("7").replace(headers=(("type", "ping"),)), "7"),
    ],
)
def test_ignore_messages_matches_a_heartbeat_and_nothing_else(head, value, beat, other):
    timeline = [(0, 1, ask("GET /live")), (0.1, 1, head), (0.2, 1, beat), (0.3, 1, tells("done")), (0.4, 1, END)]
    rules = f"everywhere:\n  whole stream: 'ignore messages with {value}'"
    runs = [
        Replay(timeline, [head, *extra, tells("done"), END], rules=rules) for extra in ([], [beat] * 3, [tells(other)])
    ]
    assert [each.run().result.verdict for each in runs] == ["verified", "verified", "diverged"]


@pytest.mark.parametrize(("delay", "rules", "warnings"), [(15, "", 1), (1, "", 0), (15, "ignore messages with hb", 0)])
def test_the_report_says_when_heartbeats_take_the_time(delay, rules, warnings):
    beat = tells('[{"topic": "hb"}]')
    timeline = [(0, 1, ask("GET /live")), (0.1, 1, STREAM), (0.2, 1, beat), (0.3, 1, END)]
    replay = Replay(timeline, [STREAM, delay, beat, END], rules=rules and f"everywhere:\n  whole stream: {rules}").run()
    assert (replay.result.verdict, len(replay.result.warnings)) == ("verified", warnings)
    assert all("waits about 15 s for messages of GET /live" in each for each in replay.result.warnings)
