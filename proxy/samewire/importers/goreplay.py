"""Reads the files that GoReplay's `--output-file` writes. All parts are one recording, in which time gives the order.

A message is a line `KIND ID NANOSECONDS [LATENCY]`, the bytes of an HTTP/1 request or answer, and a line of monkeys.
"""

import codecs
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import h11

from samewire.capture.files import reading
from samewire.events import End, Event, Request
from samewire.importers import traffic as make
from samewire.importers.traffic import Lost, Traffic
from samewire.model.errors import Unverified
from samewire.model.phrases import some
from samewire.model.text import text_headers

_NAME = re.compile(r"\.gor(?:_\d+)?(?:\.gz)?$")
_FIRST_LINE = re.compile(rb"\s*([123]) (\S{1,100}) (\d{1,19})(?: (-?\d{1,19}))?[^\n]*\n")
_INTERIM = re.compile(rb"HTTP/1\.\d 1(?!01)\d\d[^\n]*\n(?:[^\r\n]++\r?\n)*+\s*")  # such as `100 Continue`
_MONKEYS = "🐵🙈🙉".encode()
_REQUEST, _ANSWER = b"1", b"2"  # a 3 is the answer of a server that GoReplay replayed to
_Head = h11.Request | h11.Response | h11.InformationalResponse


class _Message(NamedTuple):
    time: float
    kind: bytes
    id: bytes  # of the exchange. In GoReplay 1.2, all exchanges of a connection have the same
    data: bytes


def recognises(path: Path) -> bool:
    """Goes by the name as well, since the last part may be cut before its first line ends."""
    with reading(path) as file:
        return bool(_NAME.search(path.name) or _FIRST_LINE.match(file.readline(200).removeprefix(codecs.BOM_UTF8)))


def read(paths: Sequence[Path]) -> Traffic:
    traffic = Traffic(paths[0])
    # A message counts once, even if its file is also named as a gzipped copy.
    places = {message: where for path in paths for message, where in _messages(path, traffic)}
    if places and all(message.kind == _REQUEST for message in places):
        raise Unverified(f"{some(paths)} holds no answers: run GoReplay with --input-raw-track-response")
    messages = sorted(places)
    if messages and messages[-1].kind == _REQUEST and not traffic.gaps:
        traffic.gaps.append(f"the file ends before an answer ({places[messages[-1]]})")
    is_cut = bool(traffic.gaps)
    for sent, answered in _pairs(messages):
        with traffic.reading(places[sent], "request"):
            if sent.kind == _ANSWER:
                raise Lost("the file holds an answer without its request")
            if answered or not is_cut:
                request = _request(sent)
                traffic.add([request, *_answer(request, answered, traffic)])
    return traffic


def _messages(path: Path, traffic: Traffic) -> Iterator[tuple[_Message, str]]:
    """Yields each request and final answer, with its file and line. What is no whole message becomes a gap."""
    lines: list[bytes] = []
    number = 1
    with reading(path) as file, suppress(EOFError, zlib.error):
        for line in file:
            if not line.startswith(_MONKEYS) or line.rstrip() != _MONKEYS:
                lines.append(line)
                continue
            block = b"".join(lines).removeprefix(codecs.BOM_UTF8)[: -2 if line.endswith(b"\r\n") else -1]
            if not (first := _FIRST_LINE.match(block)):
                traffic.gaps.append(f"the file is damaged ({path}:{number})")
            elif first[1] in (_REQUEST, _ANSWER) and not _INTERIM.fullmatch(block, first.end()):
                yield _Message(int(first[3]) / 1e9, first[1], first[2], block[first.end() :]), f"{path}:{number}"
            number, lines = number + len(lines) + 1, []
        if not any(map(bytes.strip, lines)):
            return
    traffic.gaps.append(f"the file is cut or damaged ({path}:{number})")


def _pairs(messages: list[_Message]) -> Iterator[tuple[_Message, _Message | None]]:
    """Yields each request with the answer that follows it under its id. An answer without a request comes alone."""
    for _, group in groupby(sorted(messages, key=lambda message: message.id), key=lambda message: message.id):
        turns = list(group)
        if len(turns) == 2:  # early versions give an answer's latency in place of its time
            turns.sort(key=lambda message: message.kind)
        while turns:
            last = turns.pop()
            is_pair = last.kind == _ANSWER and turns and turns[-1].kind == _REQUEST
            yield (turns.pop(), last) if is_pair else (last, None)


def _request(sent: _Message) -> Request:
    head, body = _parsed(h11.Connection(h11.SERVER), sent.data)
    if not isinstance(head, h11.Request) or body is None:
        raise Lost("a request is incomplete, or is not HTTP/1")
    target, version = head.target.decode(), f"HTTP/{head.http_version.decode()}"
    headers = text_headers(head.headers.raw_items())
    request = make.request(sent.time, head.method.decode(), "http://localhost", headers, version)
    return make.request_with_body(request.replace(target=target), body, compressed=True)


def _answer(request: Request, answered: _Message | None, traffic: Traffic) -> list[Event]:
    parser = h11.Connection(h11.CLIENT)
    parser.send(h11.Request(method=request.method, target="/", headers=[("Host", "-"), ("Upgrade", "-")]))
    head, body = _parsed(parser, answered.data if answered else b"")
    if not answered or head is None or isinstance(head, h11.Request):
        traffic.notes["Not compared: answers that the file does not hold"] += 1
        return [End(0, request.time, "peer")]
    if head.status_code < 200:
        raise Lost("the file does not hold what followed a change of protocol")
    response = make.response(answered.time, head.status_code, text_headers(head.headers.raw_items()))
    if body is None:
        return make.answer_without_body(response, traffic)
    return make.answer_with_body(response, body, compressed=True, until=answered.time)


def _parsed(parser: h11.Connection, data: bytes) -> tuple[_Head | None, bytes | None]:
    """Returns a message's head, or None, and its body, or None if that is not of the length which the head states."""
    parser.receive_data(data)
    parser.receive_data(b"")
    head, pieces = None, []
    with suppress(h11.ProtocolError):  # its message quotes the traffic
        while isinstance(part := parser.next_event(), _Head | h11.Data):
            if isinstance(part, h11.Data):
                pieces.append(part.data)
            else:
                head = part
        if isinstance(part, h11.EndOfMessage) and not parser.trailing_data[0].strip():
            return head, b"".join(pieces)
    return head, None
