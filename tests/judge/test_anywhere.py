"""A value that a later request uses is carried from wherever the daemon gave it."""

import json

from samewire.events import End, Message
from support.fakes import FakeClock, FakeTransport
from support.paper import RECORDED_AT, ask, recorded, replayed, say

OLD, NEW, OTHER = "u9zREAdUC7oVAl", "Kq4mT8xWb2LnZc", "h3Vd6PyJ0sGfR5"


def talked(old, new):
    """Replays a WebSocket's lines, in which `>` begins a client's. Returns the result and what the client sent."""
    opened = say(status=101).replace(stream="websocket")
    messages = [Message(0, 0, "peer" if line[0] == ">" else "daemon", body=line[1:]) for line in old]
    events = [ask("GET /live", Upgrade="websocket"), opened, *messages, End(0, 0, "peer")]
    capture = recorded([each.replace(exchange=1, time=RECORDED_AT + n / 100) for n, each in enumerate(events)])
    turns = [[opened]]
    for line in new:
        if line[0] == ">":
            turns.append([])
        else:
            turns[-1] += [0.01, Message(0, 0, "daemon", body=line[1:])]
    transport = FakeTransport(lambda _: turns.pop(0), FakeClock(RECORDED_AT + 1000))
    return replayed(capture, transport), [each.body for each in transport.sent if isinstance(each, Message)]


def cart(sign, value, **more):
    return sign + json.dumps({"cartId": value, **more})


def test_an_id_is_carried_within_one_websocket():
    def talk(value, total=5):
        return [cart("<", value), cart(">", value), cart("<", value, total=total)]

    played, sent = talked(talk(OLD), talk(NEW))
    assert (played.places, sent) == ([], [cart("", NEW)])
    assert talked(talk(OLD), talk(NEW, total=6))[0].places == [("$.total", "changed")]


def test_an_id_that_the_client_of_a_websocket_chose_must_come_back():
    played, sent = talked(*([cart(">", OLD), cart("<", echo), cart(">", OLD)] for echo in (OLD, NEW)))
    assert (played.places, sent) == ([("$.cartId", "changed")], [cart("", OLD)] * 2)
