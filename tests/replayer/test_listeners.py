import gzip
import select
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from queue import SimpleQueue

import httpx
import pytest

from samewire.events import End, Message, Response
from samewire.model.errors import Unverified
from samewire.protocols.codecs import NO_SCHEMAS
from samewire.replayer.listeners import Listeners
from samewire.replayer.loop_thread import LoopThread
from samewire.settings import Dependency
from support import free_port


def response(**fields):
    return Response(1, 0, "peer", **{"status": 200, **fields})


class Bench:
    """Both forms of listener, and the real dependency, which must never see a connection."""

    def __init__(self, stack, confdir):
        enter = self.enter = stack.enter_context
        self.pool = enter(ThreadPoolExecutor())
        self.real = enter(socket.create_server(("127.0.0.1", 0)))
        self.host = f"127.0.0.1:{self.real.getsockname()[1]}"
        self.fixed, self.proxy, self.calls = free_port(), free_port(), SimpleQueue()
        both = [Dependency("127.0.0.1", self.fixed, f"https://{self.host}"), Dependency("127.0.0.1", self.proxy)]
        self.loop, self.listening = enter(LoopThread()), enter(ExitStack())
        listeners = Listeners(both, confdir, NO_SCHEMAS, self.calls.put)
        self.listening.enter_context(self.loop.holding(listeners.listening()))
        trust = ssl.create_default_context(cafile=confdir / "mitmproxy-ca-cert.pem")
        self.direct = enter(httpx.Client(base_url=f"http://127.0.0.1:{self.fixed}", verify=trust, trust_env=False))
        self.proxied = enter(httpx.Client(proxy=f"http://127.0.0.1:{self.proxy}", verify=trust, trust_env=False))

    def call(self):
        return self.calls.get(timeout=30)

    def answer(self, call, events=None):
        async def on_the_loop():
            call.answer(events) if events else call.refuse()

        self.loop.run(on_the_loop())

    def raw(self, port, data):
        sock = self.enter(socket.create_connection(("127.0.0.1", port), 30))
        sock.sendall(data)
        return sock


@pytest.fixture(scope="module")
def ca_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ca")


@pytest.fixture
def bench(ca_folder):
    with ExitStack() as stack:
        yield (bench := Bench(stack, ca_folder))
        assert not select.select([bench.real], [], [], 0)[0], "the real dependency was contacted"


def test_a_call_looks_as_the_recorder_saw_it(bench):
    for _ in range(2):  # on one connection
        job = bench.pool.submit(
            bench.direct.post, "/a?b", content=iter([gzip.compress(b"hi")]), headers={"Content-Encoding": "gzip"}
        )
        request = (call := bench.call()).request
        bench.answer(
            call, [response(status=201, body="é", headers=[("Content-Encoding", "gzip"), ("Content-Length", "")])]
        )
        assert (request.sender, request.target, request.body) == ("daemon", "/a?b", "hi")
        assert (request.origin, request.header("host")) == (f"https://{bench.host}", bench.host)
        assert (job.result().status_code, job.result().text) == (201, "é")


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
def test_the_proxy_answers_for_any_origin(bench, scheme, name):
    origin = f"{scheme}://{bench.host.replace('127.0.0.1', name)}"
    job = bench.pool.submit(bench.proxied.get, f"{origin}/a?b")
    bench.answer(call := bench.call())
    assert (call.request.origin, call.request.target, job.result().status_code) == (origin, "/a?b", 502)


@pytest.mark.parametrize("error", ["", "cut"])
def test_a_stream_is_served_message_by_message(bench, error):
    job = bench.pool.submit(bench.direct.send, bench.direct.build_request("GET", "/"), stream=True)
    call = bench.call()
    bench.answer(call, [response(stream="events"), Message(1, 0, "peer", body="a", headers=[("id", "1")])])
    pieces = job.result().iter_raw()
    assert next(pieces) == b"id: 1\ndata: a\n\n"
    bench.answer(call, [End(1, 0, "peer", error=error)])
    if error:
        with pytest.raises(httpx.RemoteProtocolError):
            list(pieces)
    else:
        assert list(pieces) == []


@pytest.mark.parametrize("data", [b"EHLO shop\r\n\r\n", b"\x00\x01", b"\x16 is not TLS", b""])
def test_a_tunnel_that_is_not_http_is_a_call_and_goes_nowhere(bench, data, monkeypatch):
    monkeypatch.setattr("samewire.replayer.listeners.http1._SILENCE", 30 if data else 0.05)
    sock = bench.raw(bench.proxy, f"CONNECT {bench.host} HTTP/1.1\r\nHost: {bench.host}\r\n\r\n".encode())
    assert sock.recv(999).startswith(b"HTTP/1.1 200")
    sock.sendall(data)
    request = bench.call().request
    assert (request.method, request.target) == ("CONNECT", bench.host)


def test_an_unreadable_request_is_a_call_but_a_port_probe_is_not(bench):
    bench.raw(bench.fixed, b"").close()
    assert b" 502 " in bench.raw(bench.fixed, b"GET /a b c\r\n\r\n").recv(999)
    assert bench.call().request.method == "CONNECT"
    assert bench.calls.empty()


def test_a_caller_that_expects_100_gets_it(bench):
    sock = bench.raw(bench.fixed, b"PUT / HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n")
    assert sock.recv(999).startswith(b"HTTP/1.1 100")
    sock.sendall(b"a")
    assert bench.call().request.body == "a"


def test_leaving_sends_what_was_answered_and_drops_the_rest(bench):
    answered = bench.pool.submit(bench.direct.get, "/")
    call = bench.call()
    held = bench.pool.submit(bench.direct.get, "/")
    bench.call()
    bench.answer(call, [response(body="late")])
    bench.listening.close()
    assert answered.result().text == "late"
    assert isinstance(held.exception(), httpx.TransportError)
    with pytest.raises(ConnectionRefusedError):
        bench.raw(bench.fixed, b"")


def test_a_busy_port_is_named(bench):
    busy = Listeners([Dependency("127.0.0.1", bench.fixed, f"http://{bench.host}")], None, NO_SCHEMAS, print)
    with pytest.raises(Unverified, match=f"--dependency cannot listen on 127.0.0.1:{bench.fixed}: Address already"):
        bench.loop.run(busy.listening().__aenter__())
