"""An HTTP/2 server and a client, which a test drives frame by frame with the h2 library."""

import socket
import ssl
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error
from hyperframe.frame import GoAwayFrame

from support.server import HOST
from support.sockets import Peer, scripted


class End:
    """One end of a connection. It keeps what has come on each stream."""

    def __init__(self, sock: socket.socket, *, is_client: bool, max_streams: int = 2000) -> None:
        self.sock, self.h2 = sock, H2Connection(H2Configuration(is_client, header_encoding="utf-8"))
        self.heads: dict[int, dict[str, str]] = defaultdict(dict)  # with the trailers
        self.bodies: dict[int, bytes] = defaultdict(bytes)
        self.ends: dict[int, str] = {}  # "ended", or why the stream was reset
        self.h2.local_settings.max_concurrent_streams = max_streams
        self.h2.local_settings.acknowledge()
        self.h2.initiate_connection()

    def flush(self) -> None:
        self.sock.sendall(self.h2.data_to_send())

    def read_until(self, condition: Callable[[], object]) -> None:
        self.flush()
        while not condition():
            if not (data := self.sock.recv(1 << 16)):
                raise ConnectionError("the other end has closed the connection")
            for event in self.h2.receive_data(data):
                if hasattr(event, "headers"):
                    self.heads[event.stream_id] |= dict(event.headers)
                elif isinstance(event, events.DataReceived):
                    self.bodies[event.stream_id] += event.data
                elif isinstance(event, events.StreamEnded):
                    self.ends[event.stream_id] = "ended"
                elif isinstance(event, events.StreamReset):
                    self.ends[event.stream_id] = event.error_code.name
            self.flush()

    def go_away(self, last_stream: int) -> None:
        """Sends GOAWAY past h2, which would send nothing after it."""
        self.flush()
        self.sock.sendall(GoAwayFrame(0, last_stream_id=last_stream).serialize())

    def request(self, path: str, *pieces: bytes, content_type: str = "text/plain") -> int:
        """Posts a body without stating its length, and returns the stream."""
        stream = self.h2.get_next_available_stream_id()
        head = {":method": "POST", ":scheme": "http", ":authority": HOST, ":path": path, "content-type": content_type}
        self.h2.send_headers(stream, list(head.items()), end_stream=not pieces)
        for number, piece in enumerate(pieces, 1):
            self.h2.send_data(stream, piece, end_stream=number == len(pieces))
        return stream

    def answer(self, stream: int, body: bytes, content_type: str = "text/plain") -> None:
        self.h2.send_headers(stream, [(":status", "200"), ("content-type", content_type)])
        self.h2.send_data(stream, body, end_stream=True)
        self.flush()

    def result(self, stream: int) -> tuple[str, bytes]:
        """Waits for the end of a stream. Returns its status, or why it was reset, and its body."""
        self.read_until(lambda: stream in self.ends)
        how = self.ends[stream]
        return self.heads[stream][":status"] if how == "ended" else how, self.bodies[stream]


@contextmanager
def h2_server(script: Callable[[End], object], max_streams: int = 2000) -> Iterator[str]:
    """Runs `script` for each connection, which then stays open until the client closes it. Yields the URL."""

    def serve(peer: Peer) -> None:
        with suppress(H2Error):
            server = End(peer.connection, is_client=False, max_streams=max_streams)
            script(server)
            server.read_until(lambda: False)

    with scripted(serve) as url:
        yield url


@contextmanager
def h2_client(port: int, trust: ssl.SSLContext | None = None) -> Iterator[End]:
    sock = socket.create_connection((HOST, port), 30)
    if trust:
        trust.set_alpn_protocols(["h2"])
        sock = trust.wrap_socket(sock, server_hostname=HOST)
    with sock:
        yield End(sock, is_client=True)
