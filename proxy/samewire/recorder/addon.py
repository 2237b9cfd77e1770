"""mitmproxy's hooks. They decide what is buffered and what streams, and hand each flow to its exchange.

A body is buffered only if its length is known and within the limit, and it is no stream. That holds whether or not
the flow is recorded, so the proxy's memory is bounded and an event stream never hangs.
"""

import asyncio
import os
import signal
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from mitmproxy import connection, ctx, http, tcp, tls
from mitmproxy.addonmanager import Loader
from mitmproxy.net.http.http1 import expected_http_body_size
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from samewire import logs
from samewire.bodies.framing import stream_of
from samewire.model.errors import Unverified
from samewire.model.events import Event
from samewire.recorder import setup
from samewire.recorder.exchange import Exchange
from samewire.recorder.muffler import Muffler
from samewire.recorder.recording import Recording
from samewire.settings import RecordSettings, add_options, from_options


class Recorder:
    """The addon. Without `settings`, it declares and reads the `record_*` options."""

    name = "samewire-recorder"

    def __init__(self, settings: RecordSettings | None = None) -> None:
        self._given = settings
        self._recording: Recording | None = None
        self._open: dict[str, dict[str, Exchange]] = {}  # by connection, then by flow
        self._refusals: deque[str | None] = deque(maxlen=64)  # the latest reasons why a connection was not made
        self._tending: asyncio.Task[None] | None = None

    def load(self, loader: Loader) -> None:
        if self._given:
            return self._prepare(self._given)
        # After an exception here, mitmdump would drop the script and go on as a bare proxy that prints full URLs.
        try:
            add_options(loader, RecordSettings)
            self._prepare(from_options(ctx.options, RecordSettings, os.environ))
        except Exception as error:
            logs.get().error(str(error) if isinstance(error, Unverified) else f"cannot start: {type(error).__name__}")
            sys.exit(2)

    def _prepare(self, settings: RecordSettings) -> None:
        self._limit, self._log = settings.body_limit, logs.get(settings.log_format)
        self._wanted = setup.parse_filter(settings.filter)
        self._listeners = setup.listeners(settings.dependency)
        setup.adjust_options(settings)
        if settings.capture:
            self._recording = Recording(settings.capture, settings, os.environ, self._log)
        self._muffler = Muffler(self._log)

    def running(self) -> None:
        if missing := [mode for mode in self._listeners if mode not in ctx.options.mode]:
            ctx.options.mode = [*ctx.options.mode, *missing]
        for notice in setup.notices():
            self._log.info(notice)
        if not self._recording:
            self._log.warning("not recording, only proxying: no capture file is set (record_capture, SAMEWIRE_RECORD)")
        else:
            self._tending = asyncio.create_task(self._recording.tend())
            self._log.info(f"recording to {self._recording.journal.path}")
        with suppress(RuntimeError, ValueError):  # only the main thread gets signals
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._rotate)

    def done(self) -> None:
        """Open streams report their errors only after this hook, so they are ended here."""
        recording, self._recording = self._recording, None
        if self._tending:
            self._tending.cancel()
        for client in list(self._open):
            self._sweep(client)
        if recording:
            recording.stop()

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.error:  # malformed, and refused by mitmproxy
            return
        exchange = None
        if self._recording:
            listener = self._listeners.get(flow.client_conn.proxy_mode.full_spec)
            exchange = Exchange(flow, self._recording, self._wanted if listener is None else None, listener)
            self._open.setdefault(flow.client_conn.id, {})[flow.id] = exchange
        if not 0 <= _length(flow.request, None) <= self._limit:
            flow.request.stream = _tap(exchange.request_data) if exchange else True

    def request(self, flow: http.HTTPFlow) -> None:
        if exchange := self._exchange(flow):
            exchange.request_done()
            self._forget_if_over(flow, exchange)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        length, exchange = _length(flow.request, flow.response), self._exchange(flow)
        if exchange:
            exchange.response_began(has_body=length != 0)
        if flow.response.stream or not 0 <= length <= self._limit or (length and _is_stream(flow.response)):
            flow.response.stream = _tap(exchange.response_data) if exchange else True

    async def response(self, flow: http.HTTPFlow) -> None:
        """mitmproxy holds back a buffered answer, and the end of a streamed one, until this returns."""
        assert flow.response
        if exchange := self._exchange(flow):
            if flow.response.raw_content:
                await exchange.response_buffered(flow.response.raw_content)
            exchange.response_done()
            self._forget_if_over(flow, exchange)
            await exchange.synced()

    def error(self, flow: http.HTTPFlow) -> None:
        if exchange := self._exchange(flow):
            if _client_left(flow) or (exchange.awaits_request and not flow.request.stream):
                exchange.ended()
            else:
                exchange.failed(reached=not flow.error or flow.error.msg not in self._refusals)
            self._forget_if_over(flow, exchange)

    def websocket_message(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket
        del flow.websocket.messages[:-1]  # mitmproxy would keep them all
        if exchange := self._exchange(flow):
            exchange.websocket_message(flow.websocket.messages[-1])

    def websocket_end(self, flow: http.HTTPFlow) -> None:
        if exchange := self._exchange(flow):
            exchange.ended()

    def client_disconnected(self, client: connection.Client) -> None:
        self._sweep(client.id)  # a client that leaves does not always fire `error`

    def server_connect_error(self, data: ServerConnectionHookData) -> None:
        self._refusals.append(data.server.error)
        # mitmproxy would repeat this failure for as long as an HTTP/2 client stays, even once the daemon is back.
        data.server.error = None

    def tls_failed_server(self, data: tls.TlsData) -> None:
        self._refusals.append(data.conn.error)

    def tcp_start(self, flow: tcp.TCPFlow) -> None:
        if self._recording:
            self._recording.journal.escape("a connection carried something other than HTTP or WebSocket")

    def tcp_message(self, flow: tcp.TCPFlow) -> None:
        del flow.messages[:-1]

    def _rotate(self) -> None:
        if self._recording:
            self._recording.rotate()

    def _exchange(self, flow: http.HTTPFlow) -> Exchange | None:
        flows = self._open.get(flow.client_conn.id)
        return flows.get(flow.id) if flows else None

    def _forget_if_over(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        if exchange.over:
            self._open.get(flow.client_conn.id, {}).pop(flow.id, None)

    def _sweep(self, client: str) -> None:
        for exchange in self._open.pop(client, {}).values():
            exchange.ended()


def _tap(read: Callable[[bytes], None]) -> Callable[[bytes], list[bytes]]:
    def tap(data: bytes) -> list[bytes]:
        read(data)
        return [data] if data else []  # an empty piece would end a chunked body

    return tap


def _length(request: http.Request, response: http.Response | None) -> int:
    """Of the body that follows these headers, or -1 if only its end will tell."""
    if not response and request.is_http2 and "content-length" not in request.headers:
        return -1
    try:
        length = expected_http_body_size(request, response)
    except ValueError:
        return -1
    return -1 if length is None else length


def _is_stream(response: http.Response) -> bool:
    head = Event("response", 0, 0, "daemon", headers=[("content-type", response.headers.get("content-type", ""))])
    return bool(stream_of(head))


def _client_left(flow: http.HTTPFlow) -> bool:
    said = flow.error.msg if flow.error else ""
    # mitmproxy words the reset of an HTTP/2 stream in the same way for both sides.
    reset = said.startswith("stream reset") and ("CANCEL" in said or flow.server_conn.alpn != b"h2")
    return reset or not flow.client_conn.connected
