"""mitmproxy's hooks. They decide what is buffered and what streams, and hand each flow to its `FlowRecorder`.

A body is buffered only if its length is known and within the limit, and it is no stream. That holds whether or not
the flow is recorded, so the proxy's memory is bounded and an event stream never hangs. Only the documents of an OAuth
login are buffered without a length, since `addresses.py` has to translate them.
"""

import asyncio
import os
import re
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from mitmproxy import connection, ctx, http, tcp, tls
from mitmproxy.addonmanager import Loader
from mitmproxy.net.http import url
from mitmproxy.net.http.http1 import expected_http_body_size
from mitmproxy.proxy.layer import NextLayer
from mitmproxy.proxy.mode_specs import ProxyMode, ReverseMode
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from samewire import logs
from samewire.events import Request
from samewire.events.framing import stream_of
from samewire.model.errors import Unverified
from samewire.protocols.codecs import is_framed, needs_http2, streams_both_ways
from samewire.recorder.exchange_writer import origin_of
from samewire.recorder.proxy import options, patches
from samewire.recorder.proxy.addresses import Addresses
from samewire.recorder.proxy.flow import FlowRecorder
from samewire.recorder.proxy.listener import CallListener, Listener, StepListener
from samewire.recorder.proxy.servers import Server, Versions
from samewire.recorder.recording import Recording
from samewire.settings import RecordSettings
from samewire.settings.declaring import add_options, from_options

if TYPE_CHECKING:
    from samewire.recorder.proxy.reflection import Reflection

UNKNOWN_LENGTH = -1
# Seconds for which the thread that redacts a large body may keep Python to itself. A small request has to win it back
# after each of some twenty system calls, so the usual 5 ms would add up.
SWITCH_INTERVAL = 0.0005
# Protocols that cannot be recorded, with the first bytes that their clients send.
_OPENINGS = {
    "SSH": rb"SSH-\d",
    "PostgreSQL": rb"\0\0..(?:\0\x03\0.|\x04\xd2\x16[\x2f\x30])",
    "Redis": rb"\*\d+\r\n\$\d+\r\n",
    "MongoDB": rb".{8}\0\0\0\0[\xd4\xdd]\x07\0\0",
    "MQTT": rb"\x10.{1,4}\0(?:\x04MQTT|\x06MQIsdp)",
    "AMQP": rb"AMQP[\0-\x03]",
    "Thrift": rb"(?:\0...)?\x80\x01\0[\x01\x04]",
}


class Recorder:
    """The addon. Without `settings`, it declares and reads the `record_*` options."""

    name = "samewire-recorder"

    def __init__(self, settings: RecordSettings | None = None) -> None:
        self._given_settings = settings
        self._recording: Recording | None = None
        self._listeners: dict[str, Listener] = {}  # by mitmproxy's mode
        self._addresses: dict[str, Addresses | None] = {}  # likewise
        self._open_flows: dict[str, dict[str, FlowRecorder]] = {}  # by the id of the connection, then of the flow
        self._connect_errors: deque[str | None] = deque(maxlen=64)  # the latest reasons why a server was not reached
        self._started = asyncio.Event()
        self._maintenance: asyncio.Task[None] | None = None
        self._versions = Versions()
        self._http2 = patches.Http2Hooks(self._note_gap)
        self.addons = [self._http2]  # mitmproxy runs their hooks too

    # Starting and stopping

    def load(self, loader: Loader) -> None:
        if self._given_settings:
            self._prepare(self._given_settings)
            return
        # After an exception here, mitmdump would drop the script and go on as a bare proxy that prints full URLs.
        try:
            add_options(loader, RecordSettings)
            self._prepare(from_options(ctx.options, RecordSettings, os.environ))
        except Exception as error:
            logs.get().error(str(error) if isinstance(error, Unverified) else f"cannot start: {type(error).__name__}")
            sys.exit(2)

    def _prepare(self, settings: RecordSettings) -> None:
        self._limit, self._log = settings.body_limit, logs.get(settings.log_format)
        self._filter = options.parse_filter(settings.filter)
        self._dependency_modes = options.dependency_modes(settings.dependency)
        options.adjust_options(settings)
        patches.apply()
        sys.setswitchinterval(SWITCH_INTERVAL)
        if settings.capture:
            self._recording = Recording(settings.capture, settings, os.environ, self._log)
        patches.LogFilter(self._log).install()

    def running(self) -> None:
        """Runs once mitmproxy listens. It adds a listener for each dependency, and begins the recorder's upkeep."""
        self._started.set()
        with suppress(RuntimeError, ValueError):  # only the main thread gets signals
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._rotate)
        if missing := [mode for mode in self._dependency_modes if mode not in ctx.options.mode]:
            ctx.options.mode = [*ctx.options.mode, *missing]
        for notice in options.notices():
            self._log.info(notice)
        if self._recording:
            self._maintenance = asyncio.create_task(self._recording.maintain())
            self._log.info(f"recording to {self._recording.journal.path}")
        else:
            self._log.warning("not recording, only proxying: no capture file is set (record_capture, SAMEWIRE_RECORD)")

    def _rotate(self) -> None:
        if self._recording:
            self._recording.rotate()

    def done(self) -> None:
        """Stops recording. Open streams report their errors only after this hook, so they are ended here."""
        recording, self._recording = self._recording, None
        if self._maintenance:
            self._maintenance.cancel()
        for client_id in list(self._open_flows):
            self._end_flows_of(client_id)
        if recording:
            recording.stop()

    # HTTP and WebSocket

    async def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.error:  # malformed, and refused by mitmproxy
            return
        if addresses := self._addresses_of(flow):
            addresses.translate_request_head(flow)
        recorder = None
        is_grpc = flow.request.is_http2 and await self._is_grpc(flow)
        if is_grpc:
            self._http2.insist(flow.client_conn)
        if self._recording:
            recorder = await self._new_recorder(flow, self._recording, is_grpc=is_grpc)
        if is_grpc or flow.request.stream or not 0 <= _body_length(flow.request, None) <= self._limit:
            _stream(flow.request, recorder.request_data if recorder else None)

    def request(self, flow: http.HTTPFlow) -> None:
        if addresses := self._addresses_of(flow):
            addresses.translate_request_body(flow)
        if recorder := self._recorder(flow):
            _check_seen(flow.request, recorder)
            recorder.request_done()

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        length, recorder = _body_length(flow.request, flow.response), self._recorder(flow)
        addresses = self._addresses_of(flow)
        is_translated = bool(addresses and addresses.needs_response_body(flow))
        if recorder:
            recorder.response_began(has_body=length != 0, is_translated=is_translated)
        if addresses:
            addresses.translate_response_head(flow)
        fits = 0 <= length <= self._limit or (length == UNKNOWN_LENGTH and is_translated)
        if flow.response.stream or not fits or (length and _is_stream(flow.response)):
            _stream(flow.response, recorder.response_data if recorder else None)

    async def response(self, flow: http.HTTPFlow) -> None:
        """Stores the answer. mitmproxy holds back a buffered one, and the end of a streamed one, until this returns."""
        assert flow.response
        if recorder := self._recorder(flow):
            _check_seen(flow.response, recorder)
            if flow.response.raw_content:
                await recorder.response_buffered(flow.response.raw_content)
            recorder.response_done()
            await recorder.synced()
        if addresses := self._addresses_of(flow):
            addresses.translate_response_body(flow)

    def error(self, flow: http.HTTPFlow) -> None:
        if recorder := self._recorder(flow):
            if patches.was_unseen(flow):
                recorder.refused()
            elif patches.client_left(flow) or (recorder.awaits_request and not flow.request.stream):
                recorder.ended()
            else:
                recorder.server_failed(reached=not flow.error or flow.error.msg not in self._connect_errors)

    def websocket_message(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket
        del flow.websocket.messages[:-1]  # mitmproxy would keep them all
        if recorder := self._recorder(flow):
            recorder.websocket_message(flow.websocket.messages[-1])

    def websocket_end(self, flow: http.HTTPFlow) -> None:
        if recorder := self._recorder(flow):
            recorder.ended()

    # Connections

    def client_disconnected(self, client: connection.Client) -> None:
        self._end_flows_of(client.id)  # a client that leaves does not always fire `error`

    def server_connect_error(self, data: ServerConnectionHookData) -> None:
        self._connect_errors.append(data.server.error)
        patches.forget_connect_error(data.server)

    def tls_failed_server(self, data: tls.TlsData) -> None:
        self._connect_errors.append(data.conn.error)

    async def next_layer(self, next_layer: NextLayer) -> None:
        """Sees a client's first bytes, and holds them until mitmproxy has started.

        A stop before that skips `done`, which finishes the capture. The wait cannot be in `client_connected`: on
        Python 3.12 and later, mitmproxy logs a crash if a client leaves while it is held there.
        """
        await self._started.wait()
        # A reverse listener answers such a client with 400, and no other hook would tell.
        for name, opening in _OPENINGS.items():
            if re.match(opening, next_layer.data_client(), re.DOTALL):
                self._note_gap(f"a client spoke {name}, which cannot be recorded")

    def tcp_start(self, flow: tcp.TCPFlow) -> None:
        self._note_gap("a connection carried something other than HTTP, WebSocket or gRPC")

    def tcp_message(self, flow: tcp.TCPFlow) -> None:
        del flow.messages[:-1]  # mitmproxy would keep them all

    def _note_gap(self, reason: str) -> None:
        if self._recording:
            self._recording.journal.note_gap(reason)
        else:
            self._log.warning(reason)

    # Keeping track of flows

    async def _is_grpc(self, flow: http.HTTPFlow) -> bool:
        """Whether an HTTP/2 request is one that can stream both ways, and so must go on in HTTP/2.

        Connect also streams over HTTP/1.1, one way at a time, so there it depends on what the server speaks.
        """
        outline = _outline(flow.request)
        if not streams_both_ways(outline):
            return False
        is_cleartext = not flow.client_conn.tls and flow.request.scheme == "http"  # the client chose HTTP/2 for it
        if needs_http2(outline) or is_cleartext or not patches.HTTP2_IS_SAFE:
            return True
        return await self._versions.speaks_http2(Server.of(flow))

    async def _new_recorder(self, flow: http.HTTPFlow, recording: Recording, *, is_grpc: bool) -> FlowRecorder:
        mode = flow.client_conn.proxy_mode
        if mode.full_spec not in self._listeners:
            self._listeners[mode.full_spec] = self._new_listener(recording, mode)
        listener, flows = self._listeners[mode.full_spec], self._open_flows.setdefault(flow.client_conn.id, {})
        forget = partial(flows.pop, flow.id, None)
        if not is_grpc:
            recorder = flows[flow.id] = FlowRecorder(flow, recording, listener, forget)
            return recorder
        from samewire.recorder.proxy.grpc import GrpcRecorder  # only gRPC pays for importing protobuf

        recorder = flows[flow.id] = GrpcRecorder(flow, recording, listener, forget)
        await recorder.prepare(self._reflection)
        return recorder

    @cached_property
    def _reflection(self) -> "Reflection":
        from samewire.recorder.proxy.reflection import Reflection

        return Reflection()

    def _new_listener(self, recording: Recording, mode: ProxyMode) -> Listener:
        if mode.full_spec in self._dependency_modes:
            return CallListener(recording.warn_once, self._dependency_modes[mode.full_spec])
        flag = "--keep-host" if self._given_settings else "--set record_keep_host=true, which is --keep-host,"
        return StepListener(recording.warn_once, _new_host(mode), flag, self._filter)

    def _addresses_of(self, flow: http.HTTPFlow) -> Addresses | None:
        """Returns what translates a flow's addresses. Only the steps whose Host is changed have one."""
        mode = flow.client_conn.proxy_mode
        if mode.full_spec not in self._addresses:
            self._addresses[mode.full_spec] = None
            if isinstance(mode, ReverseMode) and _new_host(mode) and mode.full_spec not in self._dependency_modes:
                self._addresses[mode.full_spec] = Addresses(origin_of(mode.scheme, _new_host(mode)))
        return self._addresses[mode.full_spec]

    def _recorder(self, flow: http.HTTPFlow) -> FlowRecorder | None:
        flows = self._open_flows.get(flow.client_conn.id)
        return flows.get(flow.id) if flows else None

    def _end_flows_of(self, client_id: str) -> None:
        for recorder in list(self._open_flows.pop(client_id, {}).values()):
            recorder.ended()


class _Tap:
    """A stream function for mitmproxy. It shows each piece of a body to the recorder, and passes it on."""

    def __init__(self, read: Callable[[bytes], None] | None, earlier: object) -> None:
        self._read = read
        self._earlier = earlier if callable(earlier) else None  # the stream function of another addon

    def __call__(self, data: bytes) -> Iterable[bytes]:
        passed = self._earlier(data) if self._earlier else data
        # An empty piece would end a chunked body.
        pieces = [piece for piece in ([passed] if isinstance(passed, bytes) else passed) if piece]
        if self._read:
            for piece in pieces:
                self._read(piece)
        return pieces


def _new_host(mode: ProxyMode) -> str:
    """Returns what a listener changes Host to, if it does."""
    if isinstance(mode, ReverseMode) and not ctx.options.keep_host_header:
        return url.hostport(mode.scheme, *mode.address)
    return ""


def _stream(message: http.Message, read: Callable[[bytes], None] | None) -> None:
    """Lets a body flow as it comes, and shows it to `read`."""
    message.stream = _Tap(read, message.stream)


def _check_seen(message: http.Message, recorder: FlowRecorder) -> None:
    """Notes a gap if a body was streamed past the recorder, as a later addon can arrange."""
    if message.raw_content is None and not isinstance(message.stream, _Tap) and not recorder.over:
        recorder.lose("another addon streamed a body past the recorder")


def _body_length(request: http.Request, response: http.Response | None) -> int:
    """Returns the length of the body that follows these headers, or UNKNOWN_LENGTH if only its end will tell."""
    if not response and request.is_http2 and "content-length" not in request.headers:
        return UNKNOWN_LENGTH
    try:
        length = expected_http_body_size(request, response)
    except ValueError:
        return UNKNOWN_LENGTH
    return UNKNOWN_LENGTH if length is None else length


def _outline(message: http.Message) -> Request:
    """Returns an event with only the Content-Type, which says how a body is framed."""
    return Request(0, 0, "peer", headers=(("content-type", message.headers.get("content-type", "")),))


def _is_stream(response: http.Response) -> bool:
    """Whether the Content-Type is that of a stream of messages, such as `text/event-stream`."""
    return bool(stream_of(_outline(response))) or is_framed(_outline(response))
