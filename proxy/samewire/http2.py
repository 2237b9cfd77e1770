"""HTTP/2 for the transport, the listeners and the recorder's reflection calls, on the h2 library.

A `Session` is one connection, at either end, without I/O. It adds what h2 leaves to its user: flow control.
Importing this module loads h2, so callers do that only when they need it.
"""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, cast

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import H2Error
from h2.settings import SettingCodes
from h2.utilities import validate_headers

from samewire.events import Headers, Request, Response
from samewire.model.text import text_headers, to_bytes

_WINDOW = 4 << 20  # bytes that the other end may send on a stream before they are read
_HEAD_LIMIT = 1 << 20
_MAX_STREAMS = 10_000  # that the other end may have open at once
# HTTP/2 forbids the headers of an HTTP/1 connection. The others are written anew, or were meant for the recorder.
_NOT_SENT = frozenset({
    "connection", "content-length", "expect", "host", "http2-settings", "keep-alive", "proxy-authorization",
    "proxy-connection", "te", "transfer-encoding", "upgrade",
})  # fmt: skip
_BREAKS = re.compile(r"[\r\n\0]")

# Why a stream failed.
LOST = "the connection closed before the answer was complete"
RESET = "the HTTP/2 stream was reset"
INVALID = "the answer is not valid HTTP/2"
UNSEEN = "the server refused the HTTP/2 stream"  # it promises that it did not act on the request


class Receiver:
    """Is told what arrives on one stream. After `on_end` or `on_failure`, it is told nothing more."""

    def on_headers(self, headers: Headers) -> None:
        """Takes the head, with its pseudo-headers."""

    def on_data(self, data: bytes) -> None:
        """Takes a piece of the body."""

    def on_end(self, trailers: Headers) -> None:
        """Learns that the other end has sent all."""

    def on_failure(self, reason: str) -> None:
        """Learns that the stream or the connection broke."""


class Stream:
    """One exchange. What it is given to send after it was closed or reset is dropped."""

    def __init__(self, session: "Session", number: int, receiver: Receiver) -> None:
        self.receiver = receiver
        self.trailers: Headers = ()  # as received
        self._session, self._h2, self._number = session, session.h2, number
        self._unsent = bytearray()
        self._ending: Headers | None = None  # the trailers to send after all that is unsent
        self._unacknowledged = 0
        self._paused = False

    def send_headers(self, headers: Headers, *, end: bool = False) -> None:
        with suppress(H2Error):
            self._h2.send_headers(self._number, _encoded(headers), end_stream=end)
        self._session.flush()

    def send_whole(self, headers: Headers, body: bytes, trailers: Headers = ()) -> None:
        """Sends a request or an answer that is complete."""
        self.send_headers(headers, end=not body and not trailers)
        if body or trailers:
            self.end(body, trailers)

    def send(self, data: bytes) -> None:
        self._unsent += data
        self.pump()

    def end(self, data: bytes = b"", trailers: Headers = ()) -> None:
        """Sends the last of the body, and the trailers after it."""
        self._ending = trailers
        self.send(data)

    def pump(self) -> None:
        """Sends as much as the other end has room for."""
        with suppress(H2Error):
            while self._unsent and (room := self._room()) > 0:
                piece = bytes(self._unsent[:room])
                del self._unsent[:room]
                is_last = not self._unsent and self._ending == ()
                self._h2.send_data(self._number, piece, end_stream=is_last)
                if is_last:
                    self._ending = None
            if not self._unsent and self._ending is not None:
                self._send_end(self._ending)
        self._session.flush()

    def _room(self) -> int:
        return int(min(self._h2.local_flow_control_window(self._number), self._h2.max_outbound_frame_size))

    def _send_end(self, trailers: Headers) -> None:
        self._ending = None
        if trailers:
            self._h2.send_headers(self._number, _encoded(trailers), end_stream=True)
        else:
            self._h2.end_stream(self._number)

    def set_paused(self, paused: bool) -> None:
        """While it is paused, the other end gets no new room, and so stops sending."""
        self._paused = paused
        self.acknowledge(0)

    def acknowledge(self, size: int) -> None:
        """Notes that `size` bytes were received, and now and then lets the other end send as many again."""
        self._unacknowledged += size
        if not self._paused and self._unacknowledged > _WINDOW // 4:
            with suppress(H2Error, KeyError):
                self._h2.increment_flow_control_window(self._unacknowledged, self._number)
            self._unacknowledged = 0
            self._session.flush()

    def close(self) -> None:
        """Forgets the stream, and cancels it if either end is still sending."""
        self.receiver = Receiver()
        self._session.streams.pop(self._number, None)
        with suppress(H2Error):
            self._h2.reset_stream(self._number, ErrorCodes.CANCEL)
        self._session.flush()


class GoingAway(NamedTuple):
    """The other end has sent GOAWAY. It finishes the streams up to this one, and has not seen the later ones."""

    last_stream_id: int


class Connection(H2Connection):  # type: ignore[misc,unused-ignore]
    """h2's connection, which here takes three things that real peers do and that h2 ends the connection for."""

    def __init__(self, config: H2Configuration) -> None:
        """Allows more than h2's 100 streams."""
        super().__init__(config)
        self.local_settings.max_concurrent_streams = _MAX_STREAMS
        self.local_settings.acknowledge()  # or else the first SETTINGS frame has the old value

    def _receive_goaway_frame(self, frame: Any) -> tuple[list[Any], list[Any]]:
        """Reports a GOAWAY and reads on, since the streams that are under way are finished after it."""
        return [], [GoingAway(frame.last_stream_id)]

    def _begin_new_stream(self, stream_id: int, allowed_ids: Any) -> Any:
        stream: Any = super()._begin_new_stream(stream_id, allowed_ids)
        stream._process_received_headers = self._checked
        return stream

    def _checked(self, headers: list[tuple[bytes, bytes]], flags: Any, _encoding: object) -> list[tuple[bytes, bytes]]:
        """Checks a header block as h2 does, but allows spaces round a value: a `grpc-message` can end in one."""
        if self.config.validate_inbound_headers:
            trimmed = [(name, value if name[:1] == b":" else value.strip(b" \t")) for name, value in headers]
            list(validate_headers(trimmed, flags))
        return list(headers)


class Session:
    """One connection. A server passes `accept`, which is given each new stream and returns its receiver."""

    def __init__(self, write: Callable[[bytes], None], accept: Callable[[Stream], Receiver] | None = None) -> None:
        self.streams: dict[int, Stream] = {}
        self.greeted = False  # the other end has shown that it speaks HTTP/2
        self.is_ending = False  # it takes no new stream
        self._write, self._accept = write, accept
        self._unacknowledged = 0
        # Requests go out as they were recorded, also if h2 would find fault with them.
        config = H2Configuration(accept is None, validate_outbound_headers=False)
        self.h2 = Connection(config)
        self.h2.initiate_connection()
        self.h2.update_settings(
            {
                SettingCodes.ENABLE_PUSH: 0,
                SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW,
                SettingCodes.MAX_HEADER_LIST_SIZE: _HEAD_LIMIT,
            }
        )
        self.h2.increment_flow_control_window(4 * _WINDOW)
        self.flush()

    @property
    def has_room(self) -> bool:
        return not self.is_ending and self.h2.open_outbound_streams < self.h2.remote_settings.max_concurrent_streams

    def open(self, receiver: Receiver) -> Stream:
        """Returns a new stream, whose headers must be sent before another is opened."""
        number = self.h2.get_next_available_stream_id()
        self.streams[number] = Stream(self, number, receiver)
        return self.streams[number]

    def receive(self, data: bytes) -> bool:
        """Takes bytes from the other end. Returns False if they are no HTTP/2, which ends the session."""
        try:
            arrived = self.h2.receive_data(data)
        except (H2Error, ValueError):
            self.flush()
            self.fail(INVALID)
            return False
        for event in arrived:
            self._handle(event)
        self.flush()
        return True

    def fail(self, reason: str = LOST) -> None:
        """Ends the session, and tells each open stream why."""
        self.is_ending = True
        for number in list(self.streams):
            self._fail_stream(number, reason)

    def flush(self) -> None:
        if data := self.h2.data_to_send():
            self._write(data)

    def _handle(self, event: Any) -> None:
        if isinstance(event, events.RequestReceived) and self._accept:
            stream = self.streams[event.stream_id] = Stream(self, event.stream_id, Receiver())
            stream.receiver = self._accept(stream)
        if isinstance(event, events.DataReceived):
            self._acknowledge(event.flow_controlled_length)
        if isinstance(event, events.WindowUpdated | events.RemoteSettingsChanged):
            self.greeted = True
            for stream in list(self.streams.values()):
                stream.pump()
        elif isinstance(event, GoingAway):
            self.is_ending = True
            for number in list(self.streams):
                if not self._accept and number > event.last_stream_id:
                    self._fail_stream(number, UNSEEN)
        elif getattr(event, "stream_id", 0) in self.streams:
            self._handle_on_stream(event, self.streams[event.stream_id])

    def _handle_on_stream(self, event: Any, stream: Stream) -> None:
        if isinstance(event, events.RequestReceived | events.ResponseReceived):
            stream.receiver.on_headers(text_headers(event.headers))
        elif isinstance(event, events.DataReceived):
            stream.receiver.on_data(event.data)
            stream.acknowledge(event.flow_controlled_length)
        elif isinstance(event, events.TrailersReceived):
            stream.trailers = text_headers(event.headers)
        elif isinstance(event, events.StreamEnded):
            receiver, stream.receiver = stream.receiver, Receiver()
            receiver.on_end(stream.trailers)
        elif isinstance(event, events.StreamReset):
            self._fail_stream(event.stream_id, UNSEEN if event.error_code == ErrorCodes.REFUSED_STREAM else RESET)

    def _acknowledge(self, size: int) -> None:
        """Gives the connection new room at once, so that a paused stream holds up no other."""
        self._unacknowledged += size
        if self._unacknowledged > _WINDOW:
            with suppress(H2Error):
                self.h2.increment_flow_control_window(self._unacknowledged)
            self._unacknowledged = 0

    def _fail_stream(self, number: int, reason: str) -> None:
        if stream := self.streams.pop(number, None):
            receiver, stream.receiver = stream.receiver, Receiver()
            receiver.on_failure(reason)


class ClientConnection(asyncio.Protocol):
    """Speaks HTTP/2 from its first byte. Connect it, await `greeting`, and then open streams on its `session`."""

    session: Session

    def __init__(self) -> None:
        self._settled = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        self.session = Session(self._write)

    def data_received(self, data: bytes) -> None:
        # A server's first frame is SETTINGS. h2 would take `HTTP/1.1 400` for the start of a long frame, and wait.
        is_http1 = not self.session.greeted and data.startswith(b"HTTP/")
        if is_http1 or not self.session.receive(data):
            self.close()
        elif self.session.greeted:
            self._settled.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.session.fail()
        self._settled.set()

    async def greeting(self, seconds: float) -> bool:
        """Returns whether the server answers in HTTP/2. If it does not, the connection is closed."""
        try:
            await asyncio.wait_for(self._settled.wait(), seconds)
        except TimeoutError:
            self.close()
        return self.session.greeted

    def close(self) -> None:
        self.session.is_ending = True
        self._socket.abort()

    def _write(self, data: bytes) -> None:
        if not self._socket.is_closing():
            self._socket.write(data)


def request_block(request: Request, origin: str, length: int) -> Headers:
    """Returns the header block for a request to `origin`, whose body has `length` bytes."""
    scheme, _, authority = origin.partition("://")
    block = [
        (":method", request.method),
        (":scheme", scheme),
        (":authority", request.header("host") or authority),
        (":path", request.target),
        *_passed_on(request.headers),
    ]
    if "trailers" in request.header("te").lower():
        block.append(("te", "trailers"))
    if not request.stream and request.header_values("content-length"):
        block.append(("content-length", str(length)))
    return tuple(block)


def response_block(response: Response) -> Headers:
    if response.stream:  # its messages are sent as they are
        response = response.without_headers("content-encoding")
    return ((":status", str(response.status)), *_passed_on(response.headers))


def split_block(block: Headers) -> tuple[dict[str, str], Headers]:
    """Returns the pseudo-headers of a block that was received, and its other headers."""
    pseudo = {name: value for name, value in block if name.startswith(":")}
    return pseudo, tuple((name, value) for name, value in block if not name.startswith(":"))


def _passed_on(headers: Headers) -> Headers:
    return tuple((name, value) for name, value in headers if name.lower() not in _NOT_SENT and name[:1] != ":")


def _encoded(headers: Headers) -> list[tuple[bytes, bytes]]:
    """Returns headers as h2 takes them. Line breaks become spaces, since a value from the candidate may hold any."""
    return [(to_bytes(name.lower()), to_bytes(_BREAKS.sub(" ", value))) for name, value in headers]
