"""Captures, flow files and GoReplay files of any length, made from one real answer of nginx.

Recording 100,000 steps would take longer than all the measures together. These pass through the same vault and writer,
and each is checked by being replayed.
"""

import re
import secrets
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime
from email.utils import formatdate
from http.client import HTTPConnection
from itertools import count
from pathlib import Path

from mitmproxy import connection, http, io

from benchmarks.rig import HOST, Rig
from benchmarks.site import BEARER
from samewire.capture import Header, Writer
from samewire.events import Event, Headers, Request, Response
from samewire.model.shapes import UUID
from samewire.protocols import label_of
from samewire.rules import load_redaction
from samewire.vault import Vault

Exchange = tuple[Event, Event]

_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:]{8}[+-][\d:]{5}")
_TOKEN = re.compile(r"Tk[0-9a-f]{14}Zq\w{20}")
_AGO = 3600  # seconds
MONKEYS = "\n🐵🙈🙉\n"  # what ends a message in a file of GoReplay


class Script:
    """Exchanges as they would have been recorded an hour ago, a millisecond apart."""

    def __init__(self, bench: Rig) -> None:
        self._bench, self._numbers, self._began = bench, count(1), time.time() - _AGO

    def fetch(self, path: str) -> tuple[Headers, str]:
        with closing(HTTPConnection(HOST, self._bench.port)) as client:
            client.request("GET", path)
            answer = client.getresponse()
            assert answer.status == 200, path
            return answer.getheaders(), answer.read().decode()

    def exchange(self, target: str, headers: Headers, body: str, token: str = BEARER) -> Exchange:
        number = next(self._numbers)
        now, origin = self._began + number / 1000, self._bench.url
        sent = [("Host", origin.removeprefix("http://")), ("Accept", "*/*"), ("User-Agent", "benchmark")]
        sent.append(("Authorization", f"Bearer {token}"))
        request = Request(number, now, "peer", tuple(sent), method="GET", target=target, protocol="HTTP/1.1")
        request = request.replace(client=f"{HOST}:50000", origin=origin)
        headers = [(name, formatdate(now, usegmt=True) if name == "Date" else value) for name, value in headers]
        body = _TIME.sub(datetime.fromtimestamp(int(now)).astimezone().isoformat(), body)
        return request, Response(number, now + 0.0005, "daemon", status=200, headers=tuple(headers), body=body)

    def steps(self, path: str, steps: int) -> Iterator[Exchange]:
        """Each step's target holds an id from the answer before it, so each has a value to carry."""
        headers, model = self.fetch(path)
        target = path
        for _ in range(steps):
            body = UUID.sub(lambda _: str(uuid.uuid4()), model)
            body = _TOKEN.sub(lambda _: _fresh_token(), body)
            yield self.exchange(target, headers, body)
            if first_id := UUID.search(body):
                target = f"{path}?after={first_id[0]}"


def _fresh_token() -> str:
    """Like those that nginx makes."""
    digits = secrets.token_hex(16)
    return f"Tk{digits[:14]}Zq{digits[14:23]}Xw{digits[23:]}"


def write_capture(path: Path, exchanges: Iterable[Exchange]) -> Path:
    redaction = load_redaction([])
    vault = Vault(redaction, {})
    with Writer(path, Header(redaction.lines, started=time.time() - _AGO)) as writer:
        for request, response in exchanges:
            redacted = vault.redact(request)
            writer.write(redacted.replace(label=label_of(redacted)))
            writer.write(vault.redact(response))
    return path


def write_flows(path: Path, exchanges: Iterable[Exchange]) -> Path:
    with path.open("wb") as file:
        for request, response in exchanges:
            client = connection.Client(peername=(HOST, 50000), sockname=(HOST, 50001), timestamp_start=request.time)
            flow = http.HTTPFlow(client, connection.Server(address=None))
            flow.request = http.Request.make("GET", request.origin + request.target, b"", dict(request.headers))
            flow.response = http.Response.make(200, response.body, dict(response.headers))
            io.FlowWriter(file).add(flow)
    return path


def write_gor(path: Path, exchanges: Iterable[Exchange], *, with_answers: bool) -> Path:
    """Without answers, all requests have the same time, since GoReplay would keep the pauses between them."""
    began = time.time_ns()
    with path.open("wb") as file:
        for number, (request, response) in enumerate(exchanges):
            messages = [(1, f"{request.method} {request.target} HTTP/1.1", request), (2, "HTTP/1.1 200 OK", response)]
            for kind, line, event in messages[: 1 + with_answers]:
                head = "".join(f"{name}: {value}\r\n" for name, value in event.headers)
                label = f"{kind} {number:024x} {began + with_answers * 1000 * (2 * number + kind)} 0"
                file.write(f"{label}\n{line}\r\n{head}\r\n{event.body}{MONKEYS}".encode())
    return path
