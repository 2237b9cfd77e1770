"""A stream that goes wrong never hangs a replay, and never passes without being compared."""

import http.client
import itertools
from contextlib import suppress

import httpx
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


ODD = ["cut in mid-event", "dropped", "invalid UTF-8", "a 100 MB event"]


def test_a_recorded_bad_stream_equals_itself_and_no_other(project, replay):
    with Server(*(BAD[fault] for fault in ODD)) as server, project.recording(server.url) as recording:
        for _ in ODD:
            with suppress(http.client.IncompleteRead):
                send(recording.port, "GET /events")
    assert project.capture.stat().st_size < 1 << 16
    with Server(*(BAD[fault] for fault in ODD)) as server:
        assert (result := replay(project.capture, server.url)).verdict == "verified", str(result)
    with Server(GOOD) as server:
        assert len(replay(project.capture, server.url).alarms) == len(ODD)


def test_an_endless_stream_is_compared_as_far_as_it_was_recorded(project, replay):
    def ticks(word):
        return lambda _: itertools.chain([EVENT_STREAM], itertools.cycle([chunk(b"data: %s\n\n" % word), 0.1]))

    with (
        Server(ticks(b"tick")) as server,
        project.recording(server.url) as recording,
        httpx.stream("GET", f"http://127.0.0.1:{recording.port}/", trust_env=False) as reply,
    ):
        assert len(list(itertools.islice(reply.iter_lines(), 20))) == 20
    for word, verdict in (b"tick", "verified"), (b"tock", "diverged"):
        with Server(ticks(word)) as server:
            assert (result := replay(project.capture, server.url)).verdict == verdict, str(result)
