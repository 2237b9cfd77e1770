"""The rarer parts of HTTP/1.1, and bodies that mitmproxy streams: each is recorded rightly or is a gap."""

import gzip
import socket
import threading
from urllib.request import urlopen

import httpx

import samewire
from samewire.capture import Reader
from samewire.recorder.proxy.patches import HTTP2_IS_SAFE
from support import HOST, Server, answer, send
from support.sockets import EVENT_STREAM, chunk, scripted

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


def test_trailers_are_passed_on_recorded_and_compared(project):
    timed = CHUNKED + chunk(b"one") + b"0\r\nchecksum: 7\r\n\r\n"
    upload = b"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nup\r\n0\r\nsum: 1\r\n\r\n"
    received = []

    def serve(peer):
        if peer.head():
            received.append(peer.head())  # the body, which ends in an empty line too
            peer.say(timed)

    with scripted(serve) as url:
        with project.recording(url) as recording:
            with socket.create_connection((HOST, recording.port), timeout=60) as client, client.makefile("rb") as got:
                client.sendall(upload)
                assert got.read(len(timed)) == timed
        assert samewire.replay(project.capture, url).verdict == "verified"
        timed = timed.replace(b"7", b"8")
        assert samewire.replay(project.capture, url, strict=False).verdict == "diverged"
    assert received == [b"2\r\nup\r\n0\r\nsum: 1\r\n"] * 3
    assert stored(project) == ([("request", "up"), ("response", "one")], "")


def test_a_transfer_coding_breaks_no_traffic_and_is_a_gap(project):
    packed = gzip.compress(b'{"password": "hunter2hunter2"}')
    coded = CHUNKED.replace(b"chunked", b"gzip, chunked") + chunk(packed) + chunk(b"")
    with Server(coded) as server, project.recording(server.url) as recording:
        assert packed in send(recording.port, headers={"Connection": "close"}).body
    events, gaps = stored(project)
    assert events == [("request", ""), ("end", "")]
    assert "a Transfer-Encoding other than chunked" in gaps


def test_a_needless_header_about_a_bodys_end_breaks_neither_recording_nor_replay(project):
    answers = {
        "/204": b"HTTP/1.1 204 No Content\r\nTransfer-Encoding: chunked\r\n\r\n",
        "/304": b"HTTP/1.1 304 Not Modified\r\nTransfer-Encoding: chunked\r\n\r\n",
        "/twice": answer("ok", headers={"Content-Length": "2"}),
        "/list": b"HTTP/1.1 200 OK\r\nContent-Length: 2, 2\r\n\r\nok",
        "/both": CHUNKED.replace(b"OK", b"OK\r\nContent-Length: 9") + chunk(b"ok") + chunk(b""),
    }
    with Server(lambda got: answers[got.target]) as server:
        with project.recording(server.url) as recording, httpx.Client(trust_env=False) as client:
            replies = [client.get(f"http://{HOST}:{recording.port}{path}") for path in answers]
            assert [(each.status_code, each.text) for each in replies] == [(204, ""), (304, ""), *[(200, "ok")] * 3]
            assert send(recording.port, "PUT /twice", "up", {"Content-Length": "2"}).body == b"ok"
        assert server.received[-1].body == b"up"
        assert samewire.replay(project.capture, server.url).verdict == "verified"


def test_lengths_that_contradict_each_other_are_refused(project):
    with Server(answer("ok", headers={"Content-Length": "1"})) as server, project.recording(server.url) as recording:
        assert send(recording.port, "PUT /", "up", {"Content-Length": "1"}).status == 400
        assert send(recording.port, "PUT /", "up", {"Transfer-Encoding": "chunked"}).status == 400
        assert not server.received
        assert send(recording.port).status == 502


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


def test_a_silent_stream_outlasts_the_time_after_which_an_idle_client_is_closed(project):
    quick = project.write("quick.py", "from mitmproxy.proxy import server\nserver.TCP_TIMEOUT = 0.5")
    flags = ["--set", "tcp_timeout=1"] if HTTP2_IS_SAFE else ["-s", quick]  # mitmproxy 11 has no such option
    later = threading.Event()
    with Server([EVENT_STREAM, later, chunk(b"data: late\n\n"), chunk(b"")]) as server:
        with project.recording(server.url, *flags, addon=True) as recording:
            with urlopen(f"http://{HOST}:{recording.port}/", timeout=60) as stream:
                with socket.create_connection((HOST, recording.port), 60) as idle:
                    assert idle.recv(1) == b""
                later.set()
                assert stream.read() == b"data: late\n\n"
