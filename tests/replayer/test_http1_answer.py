"""Whatever bytes the candidate sends, its answer ends, and means the same however they are cut into pieces."""

import gzip
import random
from unittest.mock import Mock

from samewire.events import Request
from samewire.protocols.codecs import NO_SCHEMAS
from samewire.replayer.transports.answer import HttpAnswer
from samewire.replayer.transports.http1 import _Exchange
from support.sockets import EVENT_STREAM, answer, chunk

ANSWERS = [
    answer(b"hello", b"X-A: \xc3\xa9 b\t", b"X-Empty:", b"Connection: keep-alive"),
    answer(gzip.compress(b"hello", mtime=0), b"Content-Encoding: gzip", b"Connection: close"),
    answer(b"data: a\n\n", b"Content-Type: text/event-stream"),
    answer(b"", status=304),
    b"HTTP/1.1 204 No Content\r\n\r\n",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3;x=y\r\nllo\r\n0\r\n\r\n",
    EVENT_STREAM + chunk(b"data: a\n\n") + chunk(b""),
]
INSERTS = [
    *(bytes([each]) for each in b"\r\n\0\t :;,-+0159aF\x7f\x0b\xff"),
    *(b"\r\n", b"\r\n ", b"\r\nContent-Length: 5", b"\r\nTransfer-Encoding: chunked", b"gzip, ", b"\r\nUpgrade: x"),
    *(b"\r\nConnection: close", b"\r\nConnection: upgrade", answer()),
]


def read(pieces):
    """The events without their times, and whether the connection may be used again."""
    request = Request(1, 0, "peer", method="GET")
    client, connection = Mock(), Mock(has_ended=False, was_reset=False, has_unsent=lambda: False)
    pending = HttpAnswer(request, NO_SCHEMAS)
    _Exchange(client, connection, pending, pending.fail).start(request.replace(headers=(("Host", "shop"),)))
    for piece in [*filter(None, pieces), b""]:
        connection.receiver(piece)
        if pending.closed:
            assert client.pool.release.called != connection.drop.called
            return [event.replace(time=0) for event in pending.events], client.pool.release.called
    raise AssertionError("the answer has no last event")


def damaged(draws):
    data = draws.choice(ANSWERS)
    for _ in range(draws.randrange(3)):
        line_ends = [n for n in range(len(data)) if data.startswith(b"\r\n", n)]
        at = draws.choice([draws.randrange(len(data) + 1), draws.choice([*line_ends, len(data)])])
        data = data[:at] + draws.choice([b"", *INSERTS]) + data[at + draws.randrange(2) :]
    cut = draws.choice([len(data), draws.randrange(len(data) + 1)])
    return [data[:cut], data[cut:]]


def test_a_connection_is_used_again_unless_it_is_to_close_or_more_than_the_answer_came():
    assert [read([data])[1] for data in ANSWERS] == [True, False, True, True, True, True, True]
    assert not any(read([data + b"\r\n"])[1] for data in ANSWERS)


def test_a_damaged_answer_ends_and_is_read_alike_in_one_piece_or_two():
    draws = random.Random(1)
    for _ in range(500):
        pieces = damaged(draws)
        assert read(pieces)[0] == read([b"".join(pieces)])[0], pieces
