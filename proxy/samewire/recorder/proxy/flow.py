"""Turns one mitmproxy flow into the plain events of one exchange.

The flow is only read. No public method raises: a failure is a gap, after which the exchange is over as far as the
capture goes, while its traffic goes on.
"""

import asyncio
import json
import time
from collections.abc import Callable, Iterable
from functools import wraps
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from mitmproxy import http
from mitmproxy.net.http import url
from mitmproxy.websocket import WebSocketMessage

from samewire.bodies.compression import Undecodable
from samewire.events import UNREACHED, End, Event, Headers, Message, Request, Response
from samewire.events.contents import Collector
from samewire.events.framing import EventReader, Head
from samewire.model.text import text_headers, to_text
from samewire.protocols.codecs import unnamed_parts
from samewire.protocols.grpc.logins import possible_passwords
from samewire.recorder.exchange_writer import ExchangeWriter, our_fault
from samewire.recorder.proxy.listener import Listener
from samewire.recorder.proxy.patches import was_sent
from samewire.recorder.recording import Recording

if TYPE_CHECKING:
    from samewire.protocols.protobuf.packed import Packed

MAX_EARLY_EVENTS = 16  # events of an answer that may wait for the end of its request
SLOW_TO_OPEN = 16 << 10  # compressed bytes that can take long enough to hold up other clients

_UNKNOWN_TYPE = "the schema lacks the type of a google.protobuf.Any, so the texts in it are hidden; add it with --proto"

P = ParamSpec("P")
R = TypeVar("R", bound="FlowRecorder")


def guarded(method: Callable[Concatenate[R, P], None]) -> Callable[Concatenate[R, P], None]:
    """Skips a method once the exchange is over, and turns its exceptions into gaps."""

    @wraps(method)
    def wrapper(self: R, /, *args: P.args, **kwargs: P.kwargs) -> None:
        try:
            if not self.over:
                method(self, *args, **kwargs)
        except Exception as error:
            self.lose(_reason_for(error))

    return wrapper


def _reason_for(error: BaseException) -> str:
    return str(error) if isinstance(error, Undecodable) else our_fault(error)


class FlowRecorder:
    """Records one flow. The addon calls a method for each thing that happens to it.

    A head with `stream` set is written when it begins, and its messages as they come. Any other is written at its end.
    """

    def __init__(
        self, flow: http.HTTPFlow, recording: Recording, listener: Listener, on_over: Callable[[], object]
    ) -> None:
        self.over = False  # nothing more of it is recorded
        self._on_over = on_over
        self._flow, self._recording, self._listener = flow, recording, listener
        self._limit = recording.settings.body_limit
        self._writer = ExchangeWriter(recording, listener.client, flow.request.scheme)
        self._schema = ""  # one that was found for this flow alone
        self._is_translated = False  # the client gets the answer's body with the recorder's address in it
        self._request: Request | None = None  # its head, once its body has begun
        self._request_reader: EventReader | None = None
        self._response_reader: EventReader | None = None
        self._early_events: list[Event] = []  # a server may answer while the request is still on its way

    @property
    def awaits_request(self) -> bool:
        """Whether the request is still to be written."""
        return not self.over and not self._writer.started

    @guarded
    def request_data(self, data: bytes) -> None:
        """Takes a piece of the request's body."""
        self._write_all(self._reader_of_request().feed(data))

    @guarded
    def request_done(self) -> None:
        if self.awaits_request and self._is_filtered_out():
            return
        sent, reader = self._flow.request, self._reader_of_request()
        if sent.raw_content:  # mitmproxy buffered it
            self._write_all(reader.feed(sent.raw_content))
        self._write_all(reader.finish(_trailers(sent)))
        self._request_reader = None

    @guarded
    def response_began(self, has_body: bool, is_translated: bool) -> None:
        assert self._flow.response
        self._is_translated = is_translated
        status, headers = self._flow.response.status_code, text_headers(self._flow.response.headers.fields)
        head = Response(0, time.time(), self._listener.server, status=status, headers=headers)
        self._response_reader = self._reader(self._request or self._request_head(), head, has_body=has_body)
        self._write_all(self._response_reader.begin())

    @guarded
    def response_data(self, data: bytes) -> None:
        """Takes a piece of the answer's body."""
        assert self._response_reader
        self._write_all(self._response_reader.feed(data))

    async def response_buffered(self, data: bytes) -> None:
        """Takes the answer's whole body. A large compressed one is opened in a thread."""
        reader = self._response_reader
        if len(data) <= SLOW_TO_OPEN or not reader or reader.head.stream or not reader.head.header("content-encoding"):
            self.response_data(data)
            return
        try:
            await asyncio.to_thread(list, reader.feed(data))  # a body that is no stream yields no messages
        except Exception as error:
            if not self.over:
                self.lose(_reason_for(error))

    @guarded
    def response_done(self) -> None:
        reader = self._response_reader
        assert reader and self._flow.response
        if self._flow.websocket:
            self._write(reader.head.replace(stream="websocket"))
        else:
            self._write_all(reader.finish(_trailers(self._flow.response)))

    @guarded
    def websocket_message(self, message: WebSocketMessage) -> None:
        collector = Collector(self._limit)
        collector.add(message.content)
        sender = self._listener.client if message.from_client else self._listener.server
        self._write(collector.content().into(Message(0, time.time(), sender, binary=not message.is_text)))

    @guarded
    def server_failed(self, *, reached: bool) -> None:
        """Ends an exchange that the server broke off. mitmproxy's own words can quote traffic, so they are not kept."""
        if self._response_reader and self._response_reader.head.stream:
            self._write_all(self._response_reader.unfinished())
        else:
            failure = "gave no complete answer" if reached else "could not be reached"
            self._writer.note_gap(f"{self._listener.server_name} {failure}")
        error = "the connection broke before the answer was complete" if reached else UNREACHED
        self._write(End(0, time.time(), self._listener.server, error=error))
        self._close()

    @guarded
    def refused(self) -> None:
        """Ends an exchange that the server has not acted on. The client may repeat it, so replay must not send it."""
        if self._writer.started:
            self._write(End(0, time.time(), self._listener.client, error=UNREACHED))
        self._close()

    @guarded
    def ended(self) -> None:
        """Ends the exchange because the WebSocket closed, the client left, or the recorder stops."""
        socket = self._flow.websocket
        if socket and socket.close_code is not None:
            sender = self._listener.client if socket.closed_by_client else self._listener.server
            self._write(End(0, time.time(), sender, status=int(socket.close_code), body=socket.close_reason or ""))
        elif self._writer.started:
            # mitmproxy drops a request whose client is gone, so replay must not send it.
            dropped = not self._flow.response and not was_sent(self._flow.request)
            self._write(End(0, time.time(), self._listener.client, error=UNREACHED if dropped else ""))
        elif self._response_reader:
            self.lose("a request was answered, but never sent in full")
        self._close()

    async def synced(self) -> None:
        """Waits until what was written so far is on the disk."""
        await self._writer.synced()

    def lose(self, reason: str) -> None:
        """Notes a gap, and records no more of this flow."""
        self._writer.lose(reason)
        self._close()

    def _is_filtered_out(self) -> bool:
        """Applies `--filter`. A request that it leaves out is counted, and its exchange is over."""
        if not self._listener.filter or self._listener.filter(self._flow):
            return False
        self._recording.count_filtered()
        self._close()
        return True

    def _reader_of_request(self) -> EventReader:
        if not self._request_reader:
            self._request = self._request_head()
            self._request_reader = self._reader(self._request, self._request)
        return self._request_reader

    def _reader(self, request: Request, head: Head, *, has_body: bool = True) -> EventReader:
        reader = self._recording.codecs.reader(request, head, self._limit, has_body=has_body)
        if reader.warning:
            self._recording.warn_once(reader.warning)
        return reader

    def _request_head(self) -> Request:
        sent = self._flow.request
        headers = text_headers(sent.headers.fields)
        if not sent.headers.get("host"):  # HTTP/2 has an authority instead, and HTTP/1.0 may have neither
            headers = (("Host", sent.authority or url.hostport(sent.scheme, sent.host, sent.port)), *headers)
        request = Request(
            0,
            time.time(),
            self._listener.client,
            method=to_text(sent.data.method),
            target=sent.path,
            protocol=sent.http_version,
            client=self._flow.client_conn.peername[0].removeprefix("::ffff:"),
            headers=headers,
            schema=self._schema,
        )
        return self._recording.codecs.with_schema(request)

    def _write_all(self, events: Iterable[Event]) -> None:
        for event in events:
            self._write(event)
            if isinstance(event, Request):
                self._write_all(self._early_events)
            if self.over:  # one compressed piece can hold millions more
                return

    def _write(self, plain: Event) -> None:
        """Writes an event, or holds it back if the request has not been written yet."""
        if self.over:
            return
        if not self._writer.started and not isinstance(plain, Request):
            self._early_events.append(plain)
            if len(self._early_events) > MAX_EARLY_EVENTS:
                self.lose("an answer ran far ahead of its request")
            return
        if not self._is_translated:
            self._listener.watch(plain, self._flow.client_conn.sockname[1])
        if self._request and self._request.schema:
            for packed in unnamed_parts(self._request, plain):
                self._learn_secrets_of(packed, plain.sender == self._listener.client)
        self._writer.write(plain)
        if self._writer.closed:
            self._close()

    def _learn_secrets_of(self, packed: "Packed", from_client: bool) -> None:
        """Has the texts hidden that a client sends in an `Any` of an unknown type, since each may be a password."""
        if from_client and (texts := list(possible_passwords(packed.value))):
            self._recording.warn_once(_UNKNOWN_TYPE)
            self._writer.learn_from(json.dumps({"password": texts}), self._listener.client)

    def _close(self) -> None:
        """Lets go of the bodies. A connection that stays open keeps its flow, and with it this object."""
        self.over = True
        self._on_over()
        self._request = self._request_reader = self._response_reader = None


def _trailers(message: http.Message) -> Headers:
    return text_headers(message.trailers.fields) if message.trailers else ()
