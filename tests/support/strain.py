"""The recorder under strain. Each check asserts what must hold, and returns what it measured.

The tests run them small. `benchmarks/recorder_limits.py` runs them at full size.
"""

import base64
import contextlib
import gzip
import hashlib
import http.client
import itertools
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from samewire.capture import Reader
from support.processes import Project, wait_for
from support.server import HOST, Received, Server, answer
from support.sockets import EVENT_STREAM, chunk

MB = 1 << 20
ITEMS = [{"id": n, "name": f"item {n}", "price": 9.5 + n, "in_stock": True, "note": "as shown"} for n in range(12)]
KILOBYTE = answer({"items": ITEMS})


def peak_memory(pid: int) -> int:
    """In MB."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) >> 10


def cpu_seconds(pid: int) -> float:
    return sum(int(each.read_text().split()[0]) for each in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def answered(capture: Path) -> Counter[str]:
    """The targets whose response is in the capture."""
    targets, found = {}, Counter[str]()
    for event in Reader(capture):
        if event.kind == "request":
            targets[event.exchange] = event.target
        elif event.kind == "response":
            found[targets[event.exchange]] += 1
    return found


def load(port: int, clients: int, numbers: Iterable[int], got: list[str], token: Callable[[int], str] = str) -> None:
    """Asks for `/n/NUMBER` until the numbers or the proxy end. Adds to `got` each target that was answered in full."""
    numbers, lock = iter(numbers), threading.Lock()

    def client(_: int) -> None:
        connection = http.client.HTTPConnection(HOST, port, timeout=60)
        with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
            while True:
                with lock:
                    if (number := next(numbers, None)) is None:
                        return
                headers = {} if token is str else {"Authorization": f"Bearer {token(number)}"}
                connection.request("GET", f"/n/{number}", headers=headers)
                if (response := connection.getresponse()).read() and response.status == 200:
                    got.append(f"/n/{number}")

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(clients)))


def token_of(number: int) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(b"%d" % number).digest()).decode().rstrip("=")


def many_tokens(project: Project, tokens: int) -> dict[str, object]:
    """Each of 32 clients' requests has a new token, which its answer repeats in prose."""

    def echo(request: Received) -> bytes:
        return answer({"items": ITEMS, "note": f"seen {request.headers['Authorization'].split()[1]} just now"})

    got, costs, quarter = [], [], tokens // 4
    with Server(echo) as server, project.recording(server.url) as recording:
        for first in range(0, tokens, quarter):
            before = cpu_seconds(recording.process.pid)
            load(recording.port, 32, range(first, first + quarter), got, token_of)
            costs.append(round((cpu_seconds(recording.process.pid) - before) / quarter * 1000, 2))
    assert len(got) == tokens
    assert answered(project.capture) == Counter(got)
    written = project.capture.read_text() + recording.log.read_text()
    pieces = set(re.findall(r"(?=([\w-]{20}))", written))
    assert pieces.isdisjoint(token_of(number)[:20] for number in range(tokens))
    return {"ms of CPU a request, by quarter": costs}


def _download(project: Project, head: bytes, pieces: Callable[[], Iterator[bytes]], chunked: bool = False) -> int:
    """Asserts that the client gets every byte, and returns the recorder's peak memory."""
    sent, received = hashlib.sha256(), hashlib.sha256()

    def serve(_: Received) -> Iterator[bytes]:
        yield head
        for piece in pieces():
            sent.update(piece)
            yield chunk(piece) if chunked else piece
        yield chunk(b"") * chunked

    with Server(serve) as server, project.recording(server.url) as recording:
        with contextlib.closing(http.client.HTTPConnection(HOST, recording.port, timeout=120)) as connection:
            connection.request("GET", "/large")
            response = connection.getresponse()
            while piece := response.read(MB):
                received.update(piece)
        peak = peak_memory(recording.process.pid)
    assert received.digest() == sent.digest()
    assert peak < 300
    return peak


def _digests(project: Project) -> list[int]:
    reader = Reader(project.capture)
    sizes = [int(event.digest.split()[0]) for event in reader if event.digest]
    assert reader.gaps == []
    return sizes


def large_download(project: Project, megabytes: int) -> dict[str, object]:
    head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (megabytes * MB)
    peak = _download(project, head, lambda: itertools.repeat(random.Random(1).randbytes(MB), megabytes))
    assert _digests(project) == [megabytes * MB]
    return {"peak MB": peak}


def gzip_bomb(project: Project, megabytes: int) -> dict[str, object]:
    packed = bytearray()

    class Sink:
        write = packed.extend

    with gzip.GzipFile(fileobj=Sink(), mode="wb") as file:
        for _ in range(megabytes):
            file.write(bytes(MB))
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(packed)
    peak = _download(project, head, lambda: iter([bytes(packed)]))
    assert _digests(project) == [megabytes * MB]
    return {"peak MB": peak, "KB on the wire": len(packed) >> 10}


def huge_event(project: Project, megabytes: int) -> dict[str, object]:
    pieces = [b"data: ", *[b"x" * MB] * megabytes, b"\n\ndata: after\n\n"]
    peak = _download(project, EVENT_STREAM, lambda: iter(pieces), chunked=True)
    assert _digests(project) == [megabytes * MB + len("data: ")]
    assert [event.body for event in Reader(project.capture) if event.kind == "message"] == ["", "after"]
    return {"peak MB": peak}


def long_stream(project: Project, thousands: int) -> dict[str, object]:
    piece = b'data: {"progress": 1, "note": "still working"}\n\n' * 1000
    peak = _download(project, EVENT_STREAM, lambda: itertools.repeat(piece, thousands), chunked=True)
    assert sum(event.kind == "message" for event in Reader(project.capture)) == thousands * 1000
    return {"peak MB": peak}


def kills(project: Project, times: int) -> dict[str, object]:
    """Every run appends to the same capture, and is killed at a random moment under 32 clients."""
    got, numbers, chance = [], itertools.count(), random.Random(9)
    with Server(KILOBYTE) as server, ThreadPoolExecutor(1) as pool:
        for _ in range(times):
            with project.recording(server.url) as recording:
                clients = pool.submit(load, recording.port, 32, numbers, got)
                wait_for(lambda enough=len(got) + 20: len(got) >= enough, "answers")  # noqa: B008 - taken now
                time.sleep(chance.uniform(0, 0.4))
                recording.process.kill()
                recording.process.wait()
                clients.result()
    assert not Counter(got) - answered(project.capture)
    reader = Reader(project.capture)
    list(reader)
    assert sum("no footer" in gap for gap in reader.gaps) == times
    return {"answers that clients got": len(got), "lost": 0}
