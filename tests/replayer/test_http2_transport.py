"""HTTP/2 at replay, against a server that is written frame by frame with the h2 library."""

import asyncio
import socket
import threading
from contextlib import contextmanager, suppress

import pytest
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import H2Error
from hyperframe.frame import GoAwayFrame

from samewire import http2
from samewire.events import End, Request
from samewire.protocols.codecs import NO_SCHEMAS
from samewire.replayer.transports import interface
from samewire.replayer.transports.http import HttpTransport
from support import HOST, Server, answer
from support.tls import private_pki

OK = [(":status", "200")]


def echo(h2, stream, body, sock):
    h2.send_headers(stream, [(":status", "103")])
    h2.send_headers(stream, OK)
    h2.send_data(stream, b"%d" % len(body))
    h2.send_headers(stream, [("checksum", "1")], end_stream=True)


@contextmanager
def only_http2(*scripts, tls=None, http1=None):
    """Yields the URL and the heads received. Each request gets the next script, and the last repeats."""
    heads = []

    def serve(sock):
        with suppress(OSError, H2Error), tls.wrap_socket(sock, server_side=True) if tls else sock as sock:
            data = sock.recv(1 << 16)
            if http1 and not data.startswith(b"PRI"):
                return http1(data, sock)
            h2, bodies = H2Connection(H2Configuration(client_side=False, header_encoding="utf-8")), {}
            h2.initiate_connection()
            while data:
                for event in h2.receive_data(data):
                    if isinstance(event, events.RequestReceived):
                        heads.append(dict(event.headers))
                    elif isinstance(event, events.DataReceived):
                        bodies[event.stream_id] = bodies.get(event.stream_id, b"") + event.data
                        h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                    elif isinstance(event, events.StreamEnded):
                        script = scripts[min(len(heads), len(scripts)) - 1]
                        script(h2, event.stream_id, bodies.get(event.stream_id, b""), sock)
                sock.sendall(h2.data_to_send())
                data = sock.recv(1 << 16)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=(server.accept()[0],), daemon=True).start()

    with socket.create_server((HOST, 0)) as server:
        threading.Thread(target=accept, daemon=True).start()
        yield f"{'https' if tls else 'http'}://{HOST}:{server.getsockname()[1]}", heads
        server.shutdown(socket.SHUT_RDWR)


def fetch(url, *requests, ca=None):
    """Sends one after the other, and returns the events of each answer."""

    async def run():
        transport, answers = HttpTransport(url, ca, 30, NO_SCHEMAS), []
        assert await transport.is_ready()
        for request in requests:
            pending = await transport.send(request)
            answers.append([])
            while pending.events or not pending.closed:
                if pending.events:
                    answers[-1].append(pending.take())
                else:
                    pending.changes.clear()
                    await asyncio.wait_for(pending.changes.wait(), 60)
        await transport.close()
        return answers

    return asyncio.run(run())


def post(body="abc", *headers):
    return Request(1, 0, "peer", method="POST", target="/a?b", protocol="HTTP/1.1", body=body, headers=headers)


@pytest.mark.parametrize("secure", [False, True])
def test_a_candidate_with_only_http2_gets_each_request_once(tmp_path, secure):
    pki = private_pki(tmp_path) if secure else None
    tls = pki and pki.serving()
    if tls:
        tls.set_alpn_protocols(["h2"])
    headers = ("Host", "shop.test"), ("Connection", "keep-alive"), ("Content-Length", ""), ("X-Note", "a\r\nb")
    with only_http2(echo, tls=tls) as (url, heads):
        (first,), (second,) = fetch(url, post("abc", *headers), post("x" * 300_000), ca=pki and pki.ca)
    assert (first.status, first.body, first.trailers, second.body) == (200, "3", (("checksum", "1"),), "300000")
    assert len(heads) == 2
    assert heads[0] == {
        ":method": "POST",
        ":scheme": url.partition(":")[0],
        ":authority": "shop.test",
        ":path": "/a?b",
        "x-note": "a  b",
        "content-length": "3",
    }


def test_a_candidate_that_answers_in_http1_is_sent_nothing_else():
    with Server(answer("one"), None, answer("three")) as server:
        answers = fetch(server.url, post(), post().replace(protocol="HTTP/2.0"), post())
    assert [each[0].body for each in answers] == ["one", "", "three"]
    assert [each.method for each in server.received] == ["POST"] * 3


def test_a_candidate_that_speaks_both_and_drops_a_request_does_not_get_it_again():
    def drops_posts(data, sock):
        if data.startswith(b"OPTIONS"):
            sock.sendall(answer())

    with only_http2(echo, http1=drops_posts) as (url, heads):
        ((end,),) = fetch(url, post())
    assert end.error == interface.NO_ANSWER and not heads


def test_an_answer_that_follows_the_servers_goodbye_is_whole_and_the_next_request_gets_a_new_connection():
    def goodbye_first(h2, stream, body, sock):
        sock.sendall(h2.data_to_send() + GoAwayFrame(last_stream_id=stream).serialize())
        echo(h2, stream, body, sock)

    with only_http2(goodbye_first) as (url, _):
        assert [each[0].body for each in fetch(url, post(), post("abcd"))] == ["3", "4"]


@pytest.mark.parametrize(
    ("code", "received", "error"), [(ErrorCodes.REFUSED_STREAM, 2, ""), (ErrorCodes.INTERNAL_ERROR, 1, http2.RESET)]
)
def test_a_request_is_sent_again_only_if_the_server_says_that_it_did_not_act(code, received, error):
    with only_http2(lambda h2, stream, *_: h2.reset_stream(stream, code), echo) as (url, heads):
        ((last,),) = fetch(url, post())
    assert len(heads) == received and (last.error if isinstance(last, End) else "") == error


@pytest.mark.parametrize(
    ("ending", "error"), [(b"", http2.LOST), (b"\0\0\1\x08\0\0\0\0\0\0", http2.INVALID)], ids=["cut", "garbage"]
)
def test_a_stream_that_breaks_keeps_its_messages_and_ends_in_an_error(ending, error):
    def breaks(h2, stream, body, sock):
        h2.send_headers(stream, [*OK, ("content-type", "text/event-stream")])
        h2.send_data(stream, b"data: a\n\n")
        sock.sendall(h2.data_to_send())
        sock.sendall(ending)
        sock.shutdown(socket.SHUT_WR)

    with only_http2(breaks) as (url, _):
        (found,) = fetch(url, post())
    assert found[-1].error == error
    assert ending or [each.body for each in found[1:-1]] == ["a"]
