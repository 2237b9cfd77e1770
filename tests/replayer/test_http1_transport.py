import asyncio
import gzip
import threading
import time
from contextlib import ExitStack

import pytest
from websockets.sync.server import serve

from samewire.events import UNREACHED, End, Message, Request
from samewire.model.errors import Unverified
from samewire.protocols.codecs import NO_SCHEMAS
from samewire.replayer.listeners.certificates import Certificates
from samewire.replayer.transports import interface
from samewire.replayer.transports.http import HttpTransport
from samewire.replayer.transports.http1 import NOT_HTTP
from support import free_port
from support.sockets import EVENT_STREAM, answer, chunk, scripted

UPGRADE = [("Upgrade", "websocket"), ("Sec-WebSocket-Version", "13"), ("Sec-WebSocket-Key", "stale")]


class Bench:
    def __init__(self, stack):
        self.enter, self.callback = stack.enter_context, stack.callback
        self.run = self.enter(asyncio.Runner()).run

    def connect(self, url, ca=None):
        transport = self.transport = HttpTransport(url, ca, 10, NO_SCHEMAS)
        self.callback(lambda: self.run(transport.close()))
        return self

    def is_ready(self):
        return self.run(self.transport.is_ready())

    def serve(self, script):
        return self.connect(self.enter(scripted(script)))

    def send(self, method="GET", **fields):
        return self.run(self.transport.send(Request(7, 0, "peer", method=method, target="/", **fields)))

    def wait(self, done):
        deadline = time.monotonic() + 30
        while not done():
            assert time.monotonic() < deadline
            self.run(asyncio.sleep(0.001))

    def fetch(self, method="GET", **fields):
        pending = self.send(method, **fields)
        self.wait(lambda: pending.closed)
        return list(pending.events)


@pytest.fixture
def bench():
    with ExitStack() as stack:
        yield Bench(stack)


def once(data):
    return lambda peer: peer.head() and peer.say(data)


@pytest.mark.parametrize(
    "data",
    [
        answer(b"hi"),
        answer(gzip.compress(b"hi"), b"Content-Encoding: gzip"),
        b"HTTP/1.0 200 OK\r\n\r\nhi",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nh\r\n1\r\ni\r\n0\r\nTrailer: x\r\n\r\n",
        b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + answer(b"hi"),
    ],
    ids=["length", "gzip", "until close", "chunked", "after 103"],
)
def test_a_buffered_answer_is_one_event(bench, data):
    bench.serve(once(data))
    assert [(e.kind, e.exchange, e.sender, e.status, e.body) for e in bench.fetch()] == [
        ("response", 7, "daemon", 200, "hi")
    ]


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (b"", interface.NO_ANSWER),
        (answer(b"s3cret")[:-1], interface.CUT_SHORT),
        (b"s3cret\r\n\r\n", NOT_HTTP),
        (b"HTTP/1.1 101 Switching\r\n\r\n", NOT_HTTP),
        (answer(b"s3cret", b"Content-Encoding: gzip"), "a body could not be decompressed"),
    ],
)
def test_a_failure_is_an_end_that_quotes_no_traffic(bench, data, error):
    bench.serve(once(data))
    assert [(event.kind, event.error) for event in bench.fetch()] == [("end", error)]


@pytest.mark.parametrize("media_type", [b"text/plain", b"text/event-stream"])
def test_interim_answers_are_passed_over_and_trailers_are_on_the_last_event(bench, media_type):
    interim = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 X\r\nLink: </a>\r\n\r\n"
    head = b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\nTransfer-Encoding: chunked\r\n\r\n" % media_type
    data = interim + head + chunk(b"data: a\n\n") + b"0\r\nX-Sum: 7\r\n\r\n"
    bench.serve(lambda peer: [peer.say(data) for _ in peer.requests()])
    for events in (bench.fetch(), bench.fetch()):
        assert (events[0].status, events[0].header("link"), events[-1].trailers) == (200, "", (("X-Sum", "7"),))


def test_a_closed_port_is_unreached(bench):
    assert not bench.connect(f"http://127.0.0.1:{free_port()}").is_ready()
    assert [event.error for event in bench.fetch()] == [UNREACHED]


@pytest.mark.parametrize("url", ["127.0.0.1:80", "ftp://127.0.0.1", "http://", "http://u:s3cret@127.0.0.1:x"])
def test_a_bad_url_is_refused_without_being_quoted(bench, url):
    with pytest.raises(Unverified, match=r"^--target must be a URL like \S+$"):
        bench.connect(url)


def test_an_answer_to_head_is_never_a_stream(bench):
    bench.serve(once(EVENT_STREAM))
    assert [(event.kind, event.stream) for event in bench.fetch("HEAD")] == [("response", "")]


def test_an_open_stream_is_read_while_another_answer_is_awaited(bench):
    def script(peer):
        for request in peer.requests():
            peer.say(EVENT_STREAM + chunk(b"id: 1\ndata: a\n\n") if request.startswith(b"GET") else answer())

    bench.serve(script)
    stream = bench.send()
    assert bench.fetch("POST")[0].body == "ok"
    bench.wait(lambda: len(stream.events) == 2)
    assert (stream.events[0].stream, stream.events[1].headers, stream.closed) == ("events", (("id", "1"),), False)


def test_a_stream_waits_while_too_much_is_unread_and_loses_nothing(bench, monkeypatch):
    monkeypatch.setattr(interface, "UNREAD_LIMIT", 4000)
    bench.serve(once(EVENT_STREAM + chunk(b"".join(b"data: %d\n\n" % n for n in range(500))) + chunk(b"")))
    pending, seen = bench.send(), []
    while pending.events or not pending.closed:
        bench.wait(lambda: bool(pending.events))
        assert len(pending.events) <= 11
        seen.append(pending.take().body)
    assert seen[1:-1] == [str(n) for n in range(500)]


@pytest.mark.parametrize(("status", "connections"), [(200, 1), (500, 3)])
def test_a_connection_is_reused_unless_it_got_a_5xx(bench, status, connections, monkeypatch):
    monkeypatch.setattr("samewire.replayer.transports.pool._IDLE_LIMIT", 60)
    peers = []
    bench.serve(lambda peer: [peers.append(peer), *(peer.say(answer(status=status)) for _ in peer.requests())])
    assert [bench.fetch()[0].status for _ in range(3)] == [status] * 3
    assert len(peers) == connections


def test_a_server_that_closes_without_saying_so_raises_no_alarm(bench, monkeypatch):
    monkeypatch.setattr("samewire.replayer.transports.pool._PROBATION", 0.3)
    bench.serve(once(answer()))
    assert [bench.fetch()[0].status for _ in range(50)] == [200] * 50


def test_a_request_that_got_no_answer_is_not_repeated(bench):
    seen = []

    def script(peer):
        for request in peer.requests():
            seen.append(request.split()[0])
            if request.startswith(b"DELETE"):
                return
            peer.say(answer())

    bench.serve(script)
    assert [bench.fetch(method)[0].kind for method in ("GET", "DELETE", "PUT")] == ["response", "end", "response"]
    assert seen == [b"GET", b"DELETE", b"PUT"]


def test_an_upload_that_is_refused_midway_still_gets_its_answer(bench):
    done = threading.Event()
    bench.serve(lambda peer: (peer.head(), peer.say(answer(status=413)), done.wait(30)))
    assert bench.fetch("PUT", body="x" * 15_000_000)[0].status == 413
    done.set()


def test_the_answer_to_a_refused_upload_is_read_though_the_connection_is_reset(bench):
    bench.serve(lambda peer: (peer.head(), peer.say(answer(status=413)), peer.connection.close()))
    assert [bench.fetch("PUT", body="x" * 15_000_000)[0].status for _ in range(3)] == [413] * 3


def test_tls_is_verified_and_carries_large_bodies_both_ways(bench, tmp_path):
    def script(peer):
        for request in peer.requests():
            peer.say(answer(request.partition(b"\r\n\r\n")[2]))

    url = bench.enter(scripted(script, Certificates(tmp_path).context("127.0.0.1")))
    with pytest.raises(Unverified, match=r"not trusted.*--ca"):
        bench.connect(url).is_ready()
    assert [event.error for event in bench.fetch()] == [UNREACHED]
    assert bench.connect(url, tmp_path / "mitmproxy-ca-cert.pem").is_ready()
    for body in ("a" * 8_000_000, "b"):
        assert bench.fetch("PUT", body=body)[0].body == body


@pytest.mark.parametrize(("name", "why"), [("missing.pem", "No such file"), ("empty.pem", "no PEM certificate")])
def test_a_bad_ca_file_is_named(bench, tmp_path, name, why):
    (tmp_path / "empty.pem").touch()
    with pytest.raises(Unverified, match=f"{name}.*{why}"):
        bench.connect("https://127.0.0.1:1", tmp_path / name)


def websocket(bench, handler):
    server = bench.enter(serve(handler, "127.0.0.1", 0))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    bench.connect(f"http://127.0.0.1:{server.socket.getsockname()[1]}")


def test_websocket_fragments_are_joined_and_pings_answered(bench):
    def handler(peer):
        peer.send(["a", "é"])
        assert peer.ping().wait(30)
        peer.send(b"\xff")
        peer.close(4001, "bye")

    websocket(bench, handler)
    events = bench.fetch(headers=[*UPGRADE, ("Sec-WebSocket-Extensions", "permessage-deflate")])
    head, text, binary, end = events
    assert (head.status, end.status, end.body) == (101, 4001, "bye")
    assert [(text.body, text.binary), (binary.body, binary.binary)] == [("aé", False), ("\udcff", True)]


def test_websocket_messages_and_the_close_code_reach_the_candidate(bench):
    seen = []
    websocket(bench, lambda peer: seen.append([*peer, peer.close_code, peer.close_reason]))
    pending = bench.send(headers=UPGRADE)
    bench.wait(lambda: pending.answered)
    pending.send(Message(7, 0, "peer", body="é"))
    pending.send(Message(7, 0, "peer", body="\udcff", binary=True))
    pending.close(End(7, 0, "peer", status=1001, body="away"))
    bench.wait(lambda: bool(seen))
    assert seen == [["é", b"\xff", 1001, "away"]]


def test_a_websocket_message_over_the_limit_is_kept_as_its_digest(bench, monkeypatch):
    monkeypatch.setattr("samewire.replayer.transports.websocket.BODY_LIMIT", 10)
    websocket(bench, lambda peer: peer.send(["x" * 8] * 2))
    assert bench.fetch(headers=UPGRADE)[1].digest.startswith("16 bytes")


@pytest.mark.parametrize(("data", "code", "error"), [(b"", 1006, False), (b"\x81\x01\xff", 1007, True)])
def test_a_websocket_that_breaks_ends_with_the_standard_code(bench, data, code, error):
    websocket(bench, lambda peer: (peer.socket.sendall(data), peer.socket.shutdown(1)))
    end = bench.fetch(headers=UPGRADE)[-1]
    assert (end.kind, end.status, bool(end.error)) == ("end", code, error)


def test_a_wrong_websocket_accept_fails_as_it_would_in_a_browser(bench):
    bench.serve(once(b"HTTP/1.1 101 X\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: no\r\n\r\n"))
    assert "Sec-WebSocket-Accept" in bench.fetch(headers=UPGRADE)[0].error
