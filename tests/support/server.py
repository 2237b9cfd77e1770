"""A server that writes exactly the bytes it is told to, and a client that adds nothing of its own."""

import contextlib
import http.client
import json
import socket
import socketserver
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self

HOST = "127.0.0.1"
Headers = Mapping[str, str] | Iterable[tuple[str, str]]


class Received(NamedTuple):
    method: str
    target: str
    headers: http.client.HTTPMessage
    body: bytes
    socket: socket.socket  # for a script that takes the connection over

    def json(self) -> Any:
        return json.loads(self.body)


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


# Bytes are sent, a number is a pause in seconds, an Event is waited for, and None closes the connection.
Piece = bytes | float | threading.Event | None
Answer = Piece | Iterable[Piece] | Callable[[Received], "Piece | Iterable[Piece]"]


def _encoded(body: Any, headers: Headers) -> tuple[bytes, list[tuple[str, str]]]:
    pairs = list(headers.items() if isinstance(headers, Mapping) else headers)
    if not isinstance(body, bytes) and not any(name.lower() == "content-type" for name, _ in pairs):
        pairs.append(("Content-Type", "text/plain; charset=utf-8" if isinstance(body, str) else "application/json"))
    data = body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()
    return data, pairs


def answer(body: Any = b"", status: int = 200, headers: Headers = ()) -> bytes:
    """A whole response. A body that is neither bytes nor text is JSON."""
    data, pairs = _encoded(body, headers)
    lines = [f"HTTP/1.1 {status} {http.client.responses.get(status, '')}", *(f"{k}: {v}" for k, v in pairs)]
    return "\r\n".join([*lines, f"Content-Length: {len(data)}", "", ""]).encode() + data


class Server(socketserver.ThreadingTCPServer):
    """`with Server(a, b) as server` answers the first request with `a`, and every later one with `b`."""

    daemon_threads = allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, *answers: Answer, port: int = 0) -> None:
        super().__init__((HOST, port), _Connection)
        self.answers, self.port = answers, self.server_address[1]
        self.url = f"http://{HOST}:{self.port}"
        self.received: list[Received] = []
        self.lock, self.closed = threading.Lock(), threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closed.set()
        self.shutdown()
        self.server_close()
        for request in self.received:
            with contextlib.suppress(OSError):
                request.socket.shutdown(socket.SHUT_RDWR)


class _Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    server: Server

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            while line := self.rfile.readline():
                method, target, _ = line.decode("utf-8", "surrogateescape").split(" ", 2)
                headers = http.client.parse_headers(self.rfile)
                if not self._respond(Received(method, target, headers, self._body(headers), self.connection)):
                    return

    def _body(self, headers: http.client.HTTPMessage) -> bytes:
        if headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(headers["Content-Length"] or 0))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline() or b"0", 16) + 2)[:-2]:
            body += chunk
        return body

    def _respond(self, request: Received) -> bool:
        with self.server.lock:
            script = self.server.answers[min(len(self.server.received), len(self.server.answers) - 1)]
            self.server.received.append(request)
        pieces = script(request) if callable(script) else script
        for piece in pieces if isinstance(pieces, Iterable) and not isinstance(pieces, bytes) else [pieces]:
            if piece is None:
                return False
            if isinstance(piece, bytes):
                self.wfile.write(piece)
            elif isinstance(piece, threading.Event):
                piece.wait(60)
            else:
                self.server.closed.wait(piece)
        return True


def send(port: int, line: str = "GET /", body: Any = b"", headers: Headers = ()) -> Reply:
    """One request on a connection of its own."""
    data, pairs = _encoded(body, headers)
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=60)) as connection:
        method, target = line.split(" ", 1)
        has_host = any(name.lower() == "host" for name, _ in pairs)
        connection.putrequest(method, target, skip_host=has_host, skip_accept_encoding=True)
        for name, value in pairs + ([("Content-Length", str(len(data)))] if data else []):
            connection.putheader(name, value)
        connection.endheaders(data)
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())


def free_port() -> int:
    """A port left in TIME_WAIT: a server can bind it, but the kernel does not hand it to a parallel test."""
    with socket.create_server((HOST, 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return server.getsockname()[1]


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
