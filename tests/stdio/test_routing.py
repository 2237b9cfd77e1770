"""Which exchange a line of the server belongs to."""

import json
import random

import pytest

from samewire.events.contents import Content
from samewire.protocols.stdio import LineReader, Router, line_request

PROCESS = 0


def rpc(**members):
    return {"jsonrpc": "2.0", **members}


def routed(requests, lines):
    """Returns the exchange and kind of each event. Requests are the exchanges from 1."""
    router, events = Router(PROCESS), []
    for number, request in enumerate(requests, 1):
        events += router.sent(line_request(number, 0, "").replace(body=json.dumps(request)), 0)
    for line in lines:
        events += router.received(line if isinstance(line, Content) else Content(json.dumps(line)), 0)
    return [(event.exchange, event.kind) for event in events]


ASKS = [rpc(id=1, method="a"), rpc(id="1", method="b", params={"_meta": {"progressToken": 1}})]
STREAMED = [(2, "response"), (2, "message")]
STRAY = [(PROCESS, "message")]


@pytest.mark.parametrize(
    ("lines", "events"),
    [
        ([rpc(id="1", result=0), rpc(id=1, error={})], [(2, "response"), (1, "response")]),
        ([rpc(id=1, result=0)] * 2, [(1, "response"), *STRAY]),
        (
            [rpc(method="p", params={"progressToken": 1}), rpc(id="1", result=0)],
            [*STREAMED, (2, "message"), (2, "end")],
        ),
        ([rpc(method="n", params={"_meta": {"io.modelcontextprotocol/subscriptionId": "1"}})], STREAMED),
        ([rpc(id=1, method="sampling/createMessage")], STRAY),  # the server's ids are its own
        ([rpc(id=None, error={})], STRAY),
        ([{"id": 1, "result": 0}], STRAY),
        ([Content(json.dumps(rpc(id=1, result=0)), fields=(("cut", "in mid-line"),))], STRAY),
        ([Content(digest="20000000 bytes")], [(2, "response")]),
    ],
)
def test_a_line_goes_to_the_request_that_it_names_or_else_to_the_process(lines, events):
    assert routed(ASKS, lines) == events


def test_a_batch_is_one_step_whether_its_answers_come_together_or_apart():
    batch, answers = [[rpc(id=1, method="a"), rpc(id=2, method="b")]], [rpc(id=2, result=0), rpc(id=1, result=0)]
    assert routed(batch, [answers]) == [(1, "response")]
    assert routed(batch, answers) == [(1, "response"), (1, "message"), (1, "message"), (1, "end")]


def test_lines_are_the_same_however_the_bytes_are_cut():
    chance = random.Random(1)
    for _ in range(300):
        data = b"".join(chance.choices([b"\n", b"\r", b"\xff", "é\u2028".encode(), b"{}", b"x" * 20], k=30))
        cuts = sorted(chance.sample(range(len(data)), 8))
        whole, pieces = LineReader(40), LineReader(40)
        lines = [line for a, b in zip([0, *cuts], [*cuts, None], strict=True) for line in pieces.feed(data[a:b])]
        assert len(lines) == data.count(b"\n")
        assert [*lines, *pieces.finish()] == [*whole.feed(data), *whole.finish()]


def test_whatever_the_messages_hold_every_exchange_ends_once():
    chance = random.Random(2)
    keys = ["id", "method", "params", "_meta", "progressToken", "requestId", "result"]

    def value(depth):
        if depth and chance.random() < 0.7:
            return rpc(**{key: value(depth - 1) for key in chance.sample(keys, 3)})
        return chance.choice([1, 2, "1", None, [], [1], "notifications/cancelled"])

    for _ in range(200):
        router = Router(PROCESS)
        events = router.started(0)
        for number in range(1, 6):
            request = line_request(number, 0, "").replace(body=json.dumps(value(chance.randint(1, 3))))
            events += router.sent(request, 0)
            assert all(exchange <= number for exchange in router.cancelled_by(request))
            events += router.received(Content(json.dumps([value(1), value(2)])), 0)
        events += router.exited(0, 0)
        assert sorted(event.exchange for event in events if event.is_last) == list(range(6))
