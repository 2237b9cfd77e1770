"""A stream that goes wrong at replay never hangs it, and never passes."""

import itertools

import pytest

from support import Server, answer, send
from support.sockets import EVENT_STREAM, chunk

FIRST, LAST, END = chunk(b"data: first\n\n"), chunk(b"data: last\n\n"), chunk(b"")
GOOD = [EVENT_STREAM, FIRST, LAST, END]
MEGABYTE = chunk(b"x" * (1 << 20))
BAD = {
    "cut in mid-event": [EVENT_STREAM, FIRST, chunk(b"data: last"), END],
    "dropped": [EVENT_STREAM, FIRST, LAST, None],
    "invalid UTF-8": [EVENT_STREAM, FIRST, chunk(b"data: la\xffst\n\n"), END],
    "empty": [EVENT_STREAM, END],
    "silent": [EVENT_STREAM, FIRST, 60],
    "endless pings": lambda _: itertools.chain([EVENT_STREAM], itertools.cycle([chunk(b": ping\n\n"), 0.01])),
    "endless events": lambda _: itertools.chain([EVENT_STREAM, FIRST], itertools.cycle([LAST * 20, 0.01])),
    "a 100 MB event": [EVENT_STREAM, FIRST, chunk(b"data: last"), *[MEGABYTE] * 100, chunk(b"\n\n"), END],
}


@pytest.fixture(scope="module")
def capture(studio):
    with Server(GOOD, answer("ok")) as server, studio.recording(server.url) as recording:
        send(recording.port, "GET /events")
        send(recording.port, "GET /after")
    return studio.capture


def test_the_same_stream_verifies(capture, replay):
    with Server(GOOD, answer("ok")) as server:
        assert replay(capture, server.url).verdict == "verified"


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_stream_diverges_and_replay_goes_on(capture, replay, fault):
    with Server(BAD[fault], answer("ok")) as server:
        result = replay(capture, server.url, timeout=1)
    assert (result.verdict, result.alarms) == ("diverged", ["GET /events"]), str(result)
    assert len(result.written) < 5 << 20
