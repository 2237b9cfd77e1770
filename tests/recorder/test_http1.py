"""The rarer parts of HTTP/1.1, and bodies that mitmproxy streams: each is recorded rightly or is a gap."""

import gzip
import socket

from samewire.capture import Reader
from support import HOST, Server, answer, send
from support.sockets import chunk

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def stored(project):
    reader = Reader(project.capture)
    return [(event.kind, event.body) for event in reader], "\n".join(reader.gaps)


def test_the_answer_after_interim_ones_is_passed_on_and_recorded(project):
    hints = b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>; rel=preload\r\n\r\n"
    together = b"HTTP/1.1 102 Processing\r\n\r\n" + hints + answer("one")
    with Server(together, [hints[:30], 0.05, hints[30:], 0.05, answer("two")]) as server:
        with project.recording(server.url) as recording:
            assert [send(recording.port).body for _ in range(2)] == [b"one", b"two"]
    assert stored(project) == ([("request", ""), ("response", "one"), ("request", ""), ("response", "two")], "")


def test_trailers_and_a_transfer_coding_break_no_traffic_and_are_gaps(project):
    packed = gzip.compress(b'{"password": "hunter2hunter2"}')
    coded = CHUNKED.replace(b"chunked", b"gzip, chunked") + chunk(packed) + chunk(b"")
    with Server(CHUNKED + chunk(b"one") + b"0\r\nServer-Timing: db\r\n\r\n", answer("two"), coded) as server:
        with project.recording(server.url) as recording:
            assert send(recording.port).body == b"one"
            with socket.create_connection((HOST, recording.port), timeout=60) as client, client.makefile("rb") as got:
                client.sendall(b"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nup\r\n0\r\nSum: 1\r\n\r\n")
                assert b" 200 " in got.readline()
            assert packed in send(recording.port, headers={"Connection": "close"}).body
    events, gaps = stored(project)
    assert [body for _, body in events] == ["", "one", "up", "two", "", ""]
    assert "2 times: an HTTP/1.1 message had trailers" in gaps
    assert "a Transfer-Encoding other than chunked" in gaps


def test_bodies_over_stream_large_bodies_are_recorded_whole(project):
    body = "anvil " * 500
    with Server(answer(body)) as server, project.recording(server.url, "--set", "stream_large_bodies=1k") as recording:
        assert send(recording.port, "PUT /file", body).body.decode() == body
    assert stored(project) == ([("request", body), ("response", body)], "")


LATER_ADDON = """
def responseheaders(flow):
    flow.response.stream = True
"""


def test_a_body_that_another_addon_streams_past_the_recorder_is_a_gap(project):
    script = project.write("later.py", LATER_ADDON)
    with Server(answer("unseen")) as server, project.recording(server.url, "-s", script, addon=True) as recording:
        assert send(recording.port).body == b"unseen"
    events, gaps = stored(project)
    assert (events, "another addon streamed a body" in gaps) == ([("request", ""), ("end", "")], True)
