"""The quick parser must not change what any answer means."""

import gzip
import random

from samewire.events import Request
from samewire.replayer.transports.http1_answer import AnswerReader
from samewire.replayer.transports.http1_quick import QuickAnswer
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
    reader, events = AnswerReader(Request(1, 0, "peer", method="GET"), None), []
    for piece in [*filter(None, pieces), b""]:
        for event in reader.feed(piece) if piece else reader.end(was_reset=False):
            events.append(event.replace(time=0))
            if event.is_last:
                return events, reader.keeps_alive
    raise AssertionError("the answer has no last event")


def damaged(draws):
    data = draws.choice(ANSWERS)
    for _ in range(draws.randrange(3)):
        line_ends = [n for n in range(len(data)) if data.startswith(b"\r\n", n)]
        at = draws.choice([draws.randrange(len(data) + 1), draws.choice([*line_ends, len(data)])])
        data = data[:at] + draws.choice([b"", *INSERTS]) + data[at + draws.randrange(2) :]
    cut = draws.choice([len(data), draws.randrange(len(data) + 1)])
    return [data[:cut], data[cut:]]


def test_ordinary_answers_take_the_quick_way():
    assert all(QuickAnswer().begin(data) for data in ANSWERS)


def test_damaged_answers_are_read_as_h11_alone_reads_them(monkeypatch):
    draws = random.Random(1)
    cases = [damaged(draws) for _ in range(3000)]
    with_both = [read(pieces) for pieces in cases]
    monkeypatch.setattr(QuickAnswer, "begin", lambda *_: False)
    for pieces, (events, reused) in zip(cases, with_both, strict=True):
        expected, reusable = read(pieces)
        assert events == expected, pieces
        ends_a_line = any(piece.endswith((b"\r", b"\n")) for piece in pieces)  # llhttp passes over surplus line ends
        assert reusable or not reused or ends_a_line, pieces
