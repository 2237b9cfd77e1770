"""A server that a test scripts a connection at a time, over TCP or TLS."""

import socket
import socketserver
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


class Peer(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def head(self) -> bytes:
        """The next request's head, or nothing if the client left."""
        lines = []
        while (line := self.rfile.readline()) not in (b"", b"\r\n"):
            lines.append(line)
        return b"".join(lines)

    def requests(self) -> Iterator[bytes]:
        """Each request, as it was sent."""
        while head := self.head():
            length = head.lower().partition(b"content-length: ")[2].partition(b"\r")[0]
            yield head + b"\r\n" + self.rfile.read(int(length or 0))

    def say(self, data: bytes) -> None:
        self.connection.sendall(data)


def answer(body: bytes = b"ok", *headers: bytes, status: int = 200) -> bytes:
    return b"\r\n".join([b"HTTP/1.1 %d X" % status, *headers, b"Content-Length: %d" % len(body), b"", body])


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


EVENT_STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


@contextmanager
def scripted(script: Callable[[Peer], object], tls: ssl.SSLContext | None = None, port: int = 0) -> Iterator[str]:
    """Run `script` for each connection, and yield the URL."""

    class Handler(Peer):
        def handle(self) -> None:
            with suppress(OSError):
                script(self)

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = allow_reuse_address = True
        request_queue_size = 64

        def get_request(self) -> tuple[socket.socket, object]:
            sock, address = super().get_request()
            return tls.wrap_socket(sock, server_side=True) if tls else sock, address

    with Server(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
