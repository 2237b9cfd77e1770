"""The times that a real server stamps on its writes, through the recorder."""

import json
import queue
import socket
import time
from datetime import UTC, datetime
from email.utils import formatdate

import pytest

from support import HOST, Server, answer, send, wait_for

EVENTS = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
LINES = ("POST /notes", "PUT /notes/1", "PUT /notes/1", "GET /notes/1")


class Notes:
    """Keeps one note. `stamps_on` are the methods that move its `updated_at`."""

    def __init__(self, stamps_on=("POST", "PUT"), ahead=0.0, shows=True):
        self.stamps_on, self.ahead, self.shows = stamps_on, ahead, shows
        self.note, self.changes = {}, queue.Queue()

    def __call__(self, request):
        if request.target == "/changes":
            return self.stream()
        if request.method in self.stamps_on:
            time.sleep(0.001)  # so no two stamps are equal
            now = datetime.fromtimestamp(time.time() + self.ahead, UTC)
            if now.microsecond < 1000:  # a recorded `.000` says nothing about how far the clock is off
                return self(request)
            self.note = {"updated_at": now.isoformat(timespec="milliseconds")}
        if request.method != "GET":
            self.changes.put(self.note)
        return answer(self.note if self.shows else {})

    def stream(self):
        yield EVENTS
        for _ in range(3):
            yield f"data: {json.dumps(self.changes.get(timeout=60))}\n\n".encode()
        yield None


def verdicts(project, replay, *builds):
    found = []
    for build in builds:
        with Server(build) as server:
            found.append(replay(project.capture, server.url).verdict)
    return found


@pytest.mark.parametrize("ahead", [60, -0.7])
def test_a_stale_stamp_is_caught_though_the_servers_clock_is_off(project, replay, ahead):
    with Server(Notes(ahead=ahead)) as server, project.recording(server.url) as recording:
        for line in LINES:
            time.sleep(0.1)  # the writes must be further apart than they are long
            send(recording.port, line)
    sound, stale, moved_by_reads = (Notes(on, ahead) for on in (["POST", "PUT"], ["POST"], ["POST", "PUT", "GET"]))
    assert verdicts(project, replay, sound, stale, moved_by_reads) == ["verified", "diverged", "diverged"]


def test_a_stale_stamp_is_caught_in_a_stream(project, replay):
    with (
        Server(Notes(shows=False)) as server,
        project.recording(server.url) as recording,
        socket.create_connection((HOST, recording.port)) as listener,
    ):
        listener.sendall(b"GET /changes HTTP/1.1\r\nHost: notes\r\n\r\n")
        heard = listener.recv(4096)
        for count, line in enumerate(LINES[:3], 1):
            time.sleep(0.02)
            send(recording.port, line)
            while heard.count(b"data:") < count:
                heard += listener.recv(4096)
        wait_for(lambda: not listener.recv(4096), "the end of the stream")
    sound, stale = Notes(shows=False), Notes(["POST"], shows=False)
    assert verdicts(project, replay, sound, stale) == ["verified", "diverged"]


class Files:
    """Keeps one file, on a clock that is hours behind. Only a read shows its `Last-Modified`."""

    def __init__(self, stamps_on=("POST", "PUT")):
        self.stamps_on, self.modified = stamps_on, ""

    def __call__(self, request):
        if request.method in self.stamps_on:
            self.modified = formatdate(time.time() - 5 * 3600, usegmt=True)
        return answer({}, headers=[("Last-Modified", self.modified)] if request.method == "GET" else [])


def test_a_stale_stamp_in_whole_seconds_is_caught(project, replay):
    with Server(Files()) as server, project.recording(server.url) as recording:
        send(recording.port, "POST /files")
        send(recording.port, "GET /files/plan")
        time.sleep(1.1)
        send(recording.port, "PUT /files/plan")
        send(recording.port, "GET /files/plan")
    assert verdicts(project, replay, Files(["POST"]), Files()) == ["diverged", "verified"]
