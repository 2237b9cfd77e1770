"""One mitmproxy flow -> the events of one exchange.

The flow is only read. No method raises: a failure is an escape, after which the exchange is over as far as the capture
goes, while its traffic goes on.
"""

import asyncio
import time
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Concatenate, ParamSpec

from mitmproxy import http
from mitmproxy.flowfilter import TFilter
from mitmproxy.net.http import url
from mitmproxy.websocket import WebSocketMessage

from samewire.bodies.compression import Undecodable
from samewire.bodies.framing import BodyReader, Collector, Content, stream_of
from samewire.model.events import UNREACHED, Event, Headers, Kind, Sender, to_text
from samewire.recorder.entry import Entry, is_last, our_fault
from samewire.recorder.journal import CAPPED
from samewire.recorder.recording import Recording

HELD = 16  # events of an answer that may wait for the end of its request
SLOW_TO_OPEN = 16 << 10  # compressed bytes that can take long enough to hold up other clients

P = ParamSpec("P")


def _guarded(method: Callable[Concatenate["Exchange", P], None]) -> Callable[Concatenate["Exchange", P], None]:
    @wraps(method)
    def guarded(self: "Exchange", /, *args: P.args, **kwargs: P.kwargs) -> None:
        try:
            if not self.over:
                method(self, *args, **kwargs)
        except Undecodable as error:
            self.lose(str(error))
        except Exception as error:
            self.lose(our_fault(error))

    return guarded


class Exchange:
    def __init__(self, flow: http.HTTPFlow, recording: Recording, wanted: TFilter | None, listener: str | None) -> None:
        """`listener` is None for a step. For a call it is the origin that the listener stands for, or "" for any."""
        self.over = False
        self._flow, self._recording, self._wanted, self._listener = flow, recording, wanted, listener
        self._limit = recording.settings.body_limit
        self._client: Sender = "peer" if listener is None else "daemon"
        self._server: Sender = "daemon" if listener is None else "peer"
        self._entry: Entry | None = None  # from the end of the request on
        self._upload: BodyReader | None = None
        self._answer: Event | None = None
        self._download: BodyReader | None = None
        self._held: list[Event] = []  # a server may answer while the request is still on its way

    @_guarded
    def request_data(self, data: bytes) -> None:
        self._upload = self._upload or BodyReader(self._event("request", self._flow.request), self._limit)
        list(self._upload.feed(data))

    @_guarded
    def request_done(self) -> None:
        recording, request = self._recording, self._flow.request
        if self._wanted and not self._wanted(self._flow):
            recording.filtered += 1
            recording.journal.filtered += 1
            self.over = True
            return
        if recording.journal.capped:
            return self.lose(CAPPED)
        event = self._event("request", request)
        if request.raw_content:
            self._upload = BodyReader(event, self._limit)
            list(self._upload.feed(request.raw_content))
        if self._upload:
            self._upload.finish()[0].into(event)
        if not event.header("host"):  # HTTP/2 has an authority instead, and HTTP/1.0 may have neither
            host = request.authority or url.hostport(request.scheme, request.host, request.port)
            event.headers.insert(0, ("Host", host))
        event.method, event.target, event.protocol = to_text(request.data.method), request.path, request.http_version
        event.client = self._flow.client_conn.peername[0].removeprefix("::ffff:")
        for each in (event, *self._held):
            self._write(each)

    @_guarded
    def response_began(self, has_body: bool) -> None:
        assert self._flow.response
        answer = self._answer = self._event("response", self._flow.response)
        answer.status = self._flow.response.status_code
        answer.stream = stream_of(answer) if has_body else ""
        self._download = BodyReader(answer, self._limit)
        if answer.stream:
            self._write(answer.copy())

    @_guarded
    def response_data(self, data: bytes) -> None:
        assert self._download
        self._messages(self._download.feed(data))

    async def response_buffered(self, data: bytes) -> None:
        head = self._answer
        if len(data) > SLOW_TO_OPEN and self._download and head and head.header("content-encoding") and not head.stream:
            # Only the reader is touched in the thread: a body that is no stream yields no messages.
            opened = asyncio.create_task(asyncio.to_thread(list, self._download.feed(data)))
            await asyncio.wait([opened])
            self._check(opened.exception())
        else:
            self.response_data(data)

    @_guarded
    def response_done(self) -> None:
        assert self._answer and self._download
        if self._flow.websocket:
            self._answer.stream = "websocket"
            self._write(self._answer)
        elif self._answer.stream:
            self._messages(self._download.finish())
            self._write(self._event("end"))
        else:
            self._answer.time = time.time()
            self._write(self._download.finish()[0].into(self._answer))

    @_guarded
    def websocket_message(self, message: WebSocketMessage) -> None:
        collector = Collector(self._limit)
        collector.add(message.content)
        event = collector.content().into(self._event("message", by_client=message.from_client))
        event.binary = not message.is_text
        self._write(event)

    @_guarded
    def failed(self, *, reached: bool) -> None:
        """The server's side broke. What mitmproxy says about it can quote the traffic, so it is not kept."""
        end = self._event("end")
        end.error = "the connection broke before the answer was complete" if reached else UNREACHED
        if self._answer and self._answer.stream and self._download:
            self._messages(self._download.finish())
        else:
            who = "the daemon" if self._listener is None else "a dependency"
            self._escape(f"{who} {'gave no complete answer' if reached else 'could not be reached'}")
        self._write(end)
        self._close()

    @_guarded
    def ended(self) -> None:
        """The WebSocket closed, the client left, or the recorder stops."""
        socket = self._flow.websocket
        if socket and socket.close_code is not None:
            end = self._event("end", by_client=bool(socket.closed_by_client))
            end.status, end.body = int(socket.close_code), socket.close_reason or ""
            self._write(end)
        elif self._entry:
            end = self._event("end", by_client=True)
            if not self._flow.response and self._flow.server_conn.timestamp_tcp_setup is None:
                end.error = UNREACHED  # mitmproxy drops a request whose client is gone, so replay must not send it
            self._write(end)
        elif self._answer:
            self.lose("a request was answered, but never sent in full")
        self._close()

    @property
    def awaits_request(self) -> bool:
        return not self.over and not self._entry

    async def synced(self) -> None:
        if self._entry:
            await self._recording.turns.caught_up()
            await self._entry.journal.synced()

    def lose(self, reason: str) -> None:
        self._escape(reason)
        if self._entry and not self.over:
            self._entry.cut_short()
        self._close()

    @_guarded
    def _check(self, error: BaseException | None) -> None:
        if error:
            raise error

    def _escape(self, reason: str) -> None:
        (self._entry or self._recording).journal.escape(reason)

    def _close(self) -> None:
        # A connection that stays open keeps its flow, and with it this object.
        self.over, self._upload, self._download, self._answer = True, None, None, None

    def _event(self, kind: Kind, head: http.Message | None = None, *, by_client: bool = False) -> Event:
        headers: Headers = [(to_text(name), to_text(value)) for name, value in head.headers.fields] if head else []
        sender = self._client if by_client or kind == "request" else self._server
        return Event(kind, 0, time.time(), sender, headers=headers)

    def _messages(self, contents: Iterable[Content]) -> None:
        for content in contents:
            self._write(content.into(self._event("message")))
            if self.over:  # one compressed piece can hold millions more
                return

    def _write(self, plain: Event) -> None:
        recording, first = self._recording, plain.kind == "request"
        if self.over:
            return
        if not first and not self._entry:
            self._held.append(plain)
            return self.lose("an answer ran far ahead of its request") if len(self._held) > HELD else None
        if plain.digest and plain.sender == "peer":  # replay would have to send it
            return self.lose(f"a {'request' if first else plain.kind + ' to the daemon'} is over the body limit")
        if self._listener and plain.sender == "peer" and self._listener in plain.text().replace("\\/", "/"):
            recording.warn_once(
                f"an answer from {self._listener} links to it directly; a call that follows the link goes round the "
                "listener and is not recorded (--dependency HOST:PORT, as an HTTP proxy, sees those too)"
            )
        if recording.turns.full:
            return self.lose("redaction fell too far behind the traffic")
        self._entry = self._entry or Entry(recording, self._client, self._flow.request.scheme)
        self._upload = None
        self._entry.add(plain)
        if self._entry.lost or is_last(plain):
            self._close()
