"""HTTP/2 that works without the recorder works through it, and replays."""

import json
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
from h2.errors import ErrorCodes

import samewire
from samewire.capture import Reader
from samewire.judge import make_plan
from samewire.recorder.proxy.patches import HTTP2_IS_SAFE
from support import HOST, Server, answer
from support.h2_peers import h2_client, h2_server

CONNECT = "application/connect+json"
over_tls = pytest.mark.skipif(not HTTP2_IS_SAFE, reason="HTTP/2 over TLS needs mitmproxy 12")


@pytest.fixture
def trust(confdir):
    return ssl.create_default_context(cafile=confdir / "mitmproxy-ca-cert.pem")


def outcomes(project, url):
    return [step.outcome for step in samewire.replay(project.capture, url, strict=False).steps]


def echo(server):
    answered = set()
    while True:
        server.read_until(lambda: server.ends.keys() - answered)
        for stream in server.ends.keys() - answered:
            answered.add(stream)
            server.answer(stream, server.bodies[stream], server.heads[stream]["content-type"])


def envelope(value, flags=0):
    data = json.dumps(value).encode()
    return bytes([flags]) + len(data).to_bytes(4) + data


@contextmanager
def refusing_with(message):
    def refuse(_, context):
        context.abort(grpc.StatusCode.NOT_FOUND, message)

    handler = grpc.method_handlers_generic_handler("a.B", {"Get": grpc.unary_unary_rpc_method_handler(refuse)})
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    port = server.add_insecure_port(f"{HOST}:0")
    server.start()
    try:
        yield f"http://{HOST}:{port}"
    finally:
        server.stop(0).wait()


def test_a_grpc_message_may_end_in_a_space(project):
    with refusing_with("no such book: ") as url, refusing_with("no such loan: ") as changed:
        with project.recording(url) as recording, grpc.insecure_channel(f"{HOST}:{recording.port}") as channel:
            with pytest.raises(grpc.RpcError) as caught:
                channel.unary_unary("/a.B/Get")(b"", timeout=60)
        assert caught.value.details() == "no such book: "
        assert outcomes(project, url) + outcomes(project, changed) == ["identical", "divergent"]


def test_goaway_from_either_side_lets_calls_finish_and_an_unseen_one_is_refused_and_not_replayed(project):
    scripts, may_finish = [], threading.Event()

    def drain(server):
        server.read_until(lambda: len(server.ends) == 2)
        server.go_away(last_stream=1)
        may_finish.wait(60)
        server.answer(1, b"slow")

    scripts.append(drain)
    with h2_server(lambda server: (scripts.pop() if scripts else echo)(server)) as url:
        with project.recording(url) as recording, h2_client(recording.port) as client:
            slow, unseen = client.request("/slow", b"slow"), client.request("/pay", b"pay")
            assert client.result(unseen) == ("REFUSED_STREAM", b"")
            assert client.result(client.request("/pay", b"pay")) == ("200", b"pay")
            client.go_away(last_stream=0)
            client.h2.ping(b"in order")
            client.flush()
            may_finish.set()
            assert client.result(slow) == ("200", b"slow")
        assert outcomes(project, url).count("identical") == 2


def test_a_thousand_streams_may_be_open_at_once(project):
    def answer_when_all_have_come(server):
        server.read_until(lambda: len(server.ends) == 1000)
        echo(server)

    with h2_server(answer_when_all_have_come) as url, project.recording(url, "--filter", "!~all") as recording:
        with h2_client(recording.port) as client:
            streams = [client.request("/") for _ in range(1000)]
            assert {client.result(stream)[0] for stream in streams} == {"200"}


def test_a_stream_for_which_the_daemon_has_no_room_gets_another_connection(project):
    def stay_silent_or_echo(server):
        server.read_until(lambda: server.ends)
        if server.heads[1][":path"] == "/watch":
            server.h2.send_headers(1, [(":status", "200")])
        else:
            echo(server)

    with h2_server(stay_silent_or_echo, max_streams=1) as url, project.recording(url) as recording:
        with h2_client(recording.port) as client:
            watch = client.request("/watch")
            client.read_until(lambda: watch in client.heads)
            assert client.result(client.request("/", b"next")) == ("200", b"next")


@over_tls
def test_an_http1_daemon_gets_bodies_without_a_length_and_connect_streams_and_many_at_once(project, trust):
    together = threading.Barrier(8)

    def respond(got):
        if got.target == "/together":
            together.wait(60)
        if got.headers["Content-Type"] == CONNECT:
            return answer(got.body + envelope({}, 2), headers={"Content-Type": CONNECT})
        return answer(got.body)

    with Server(respond) as server:
        server.handle_error = lambda *_: None  # it is greeted in HTTP/2 once
        with project.recording(server.url) as recording, h2_client(recording.port, trust) as client:
            assert client.result(client.request("/upload", b"one ", b"two")) == ("200", b"one two")
            stream = client.request("/a.B/Say", envelope({"n": 1}), envelope({"n": 2}), content_type=CONNECT)
            assert client.result(stream) == ("200", envelope({"n": 1}) + envelope({"n": 2}) + envelope({}, 2))
            streams = [client.request("/together") for _ in range(together.parties)]
            assert {client.result(stream)[0] for stream in streams} == {"200"}
        assert outcomes(project, server.url) == ["identical"] * 10


@pytest.mark.parametrize("tls", [False, pytest.param(True, marks=over_tls)])
def test_a_connect_stream_reaches_a_daemon_with_only_http2(project, trust, tls):
    body = envelope({"n": 1})

    def respond(server):
        server.read_until(lambda: server.ends)
        server.answer(1, server.bodies[1] + envelope({}, 2), CONNECT)

    with h2_server(respond) as url:
        with project.recording(url) as recording, h2_client(recording.port, trust if tls else None) as client:
            assert client.result(client.request("/a.B/Say", body, content_type=CONNECT)) == (
                "200",
                body + envelope({}, 2),
            )
        assert outcomes(project, url) == ["identical"]


def test_a_request_that_was_cancelled_at_once_is_replayed_only_if_the_daemon_got_it(project):
    ends = []
    with h2_server(lambda server: (ends.append(server), echo(server))) as url, project.recording(url) as recording:
        with h2_client(recording.port) as client:
            assert client.result(client.request("/first")) == ("200", b"")
            client.h2.reset_stream(client.request("/cancelled"), ErrorCodes.CANCEL)
            assert client.result(client.request("/last")) == ("200", b"")
    plan = make_plan(Reader(project.capture))
    assert sum(plan.step(number).reached for number in range(1, plan.steps + 1)) == len(ends[0].heads)
