"""All that samewire changes inside mitmproxy, or knows of its internals.

`tests/recorder/test_patches.py` fails when one of the originals changes, and `pyproject.toml` allows only the versions
that it has seen.
"""

import asyncio
import inspect
import logging
import re
import time
from collections.abc import Callable, Sequence
from typing import Any

from h11._readers import ContentLengthReader
from mitmproxy import connection, exceptions, http, tls, version
from mitmproxy.addonmanager import AddonManager, safecall, traverse
from mitmproxy.hooks import Hook
from mitmproxy.master import Master
from mitmproxy.proxy.events import ConnectionEvent, Event
from mitmproxy.proxy.layer import CommandGenerator, NextLayer
from mitmproxy.proxy.layers.http import _http2
from mitmproxy.proxy.layers.http._http1 import Http1Client, Http1Connection, Http1Server
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from samewire.logs import Logger

# Before 12, an HTTP/2 client can smuggle a request to an HTTP/1 server (GHSA-847f-9342-265h).
HTTP2_IS_SAFE = int(version.VERSION.partition(".")[0]) >= 12

_INTERIM = re.compile(rb"HTTP/1\.[01] 1(?!01)\d\d[ \r\n]")  # 101 is the last answer before another protocol
_MARK = "samewire_dropped_trailers"
_PREFACE = b"PRI * HTTP/2"
_VISIBLE_ASCII = re.compile(rb"[!-~]+")  # an authority may become a line of HTTP/1, so it must hold no line end
_NEEDS_12 = (
    f"gRPC and HTTP/2 over TLS cannot be recorded with mitmproxy {version.VERSION}: install samewire on Python 3.12 or "
    "later, which brings mitmproxy 12, or use cleartext on both sides of the recorder"
)
# The start of a log message, as far as it is surely mitmproxy's own text.
_OWN_WORDS = re.compile(r"(?:Certificate verify failed: [\w ,-]*|(?<=[a-z]{2})'(?=s )|HTTP/|[\w .,-]){0,200}")
_PERIOD = 60.0  # seconds in which a warning is not repeated
_MAX_WARNINGS = 20  # in one period

_read_headers, _read_body = Http1Client.read_headers, Http1Connection.read_body
_parse_h2_request_headers = _http2.parse_h2_request_headers


def patch_parsers() -> None:
    """Lets traffic pass that works without the recorder, and that mitmproxy would break before any hook runs."""
    Http1Client.read_headers = _read_headers_after_interim_answers  # type: ignore[method-assign]
    Http1Connection.read_body = _read_body_without_trailers  # type: ignore[method-assign]
    _http2.parse_h2_request_headers = _parse_with_any_authority


def _read_headers_after_interim_answers(self: Http1Client, event: ConnectionEvent) -> CommandGenerator[None]:
    """Passes over an interim answer, such as 103 Early Hints. mitmproxy would take it for the final one."""
    while self.request and _INTERIM.match(bytes(self.buf)):
        if self.buf.maybe_extract_lines() is None:  # the rest of it is still to come
            break
    yield from _read_headers(self, event)


def _read_body_without_trailers(self: Http1Connection, event: Event) -> CommandGenerator[None]:
    """Drops the trailers of an HTTP/1.1 message, and marks it. mitmproxy would never finish that message."""
    try:
        yield from _read_body(self, event)
    except NotImplementedError:  # it has read the trailers, so all that is left is an empty body
        setattr(self.request if isinstance(self, Http1Server) else self.response, _MARK, True)
        self.body_reader = ContentLengthReader(0)
        yield from _read_body(self, event)


def dropped_trailers(message: http.Message) -> bool:
    """Returns whether a message came with trailers that were not passed on."""
    return hasattr(message, _MARK)


def _parse_with_any_authority(h2_headers: Sequence[tuple[bytes, bytes]]) -> Any:
    """Takes an authority that is no host and port. Some gRPC clients send what they dialled, as `http://db:2379`."""
    try:
        return _parse_h2_request_headers(h2_headers)
    except ValueError:
        authorities = [value for name, value in h2_headers if name == b":authority"]
        if len(authorities) != 1 or not _VISIBLE_ASCII.fullmatch(authorities[0]):
            raise
        others = [(name, value) for name, value in h2_headers if name != b":authority"]
        # Any other fault is raised again.
        host, port, method, scheme, _, path, headers = _parse_h2_request_headers(others)
        return host, port, method, scheme, authorities[0], path, headers


def forget_connect_error(server: connection.Server) -> None:
    """Lets mitmproxy try again. It would repeat the failure for as long as an HTTP/2 client stays."""
    server.error = None


def client_left(flow: http.HTTPFlow) -> bool:
    """Whether it was the client that ended a failed flow. Only the text of mitmproxy's error tells."""
    message = flow.error.msg if flow.error else ""
    # mitmproxy words the reset of an HTTP/2 stream in the same way for both sides.
    reset = message.startswith("stream reset") and ("CANCEL" in message or flow.server_conn.alpn != b"h2")
    return reset or not flow.client_conn.connected


class Http2Hooks:
    """An addon that lets HTTP/2 pass in cleartext, and from a gRPC client's TLS on to a cleartext server.

    mitmproxy chooses the protocol of each connection by its `alpn`, so these hooks fill that in where no TLS did.
    `note_gap` is told what cannot be recorded.
    """

    name = "samewire-http2"

    def __init__(self, note_gap: Callable[[str], None]) -> None:
        self._note_gap = note_gap
        self._clients: set[str] = set()  # the ids of those whose server must be spoken to in HTTP/2

    def insist(self, client: connection.Client) -> None:
        """Notes that HTTP/1 would not do for this client's requests."""
        self._clients.add(client.id)

    def next_layer(self, next_layer: NextLayer) -> None:
        client = next_layer.context.client
        if next_layer.data_client().startswith(_PREFACE):
            client.alpn = b"h2"
            self.insist(client)

    def server_connect(self, data: ServerConnectionHookData) -> None:
        """Never lets these requests fall back to HTTP/1, which is how one is smuggled past mitmproxy 11."""
        if data.client.id not in self._clients:
            return
        if not data.server.tls:
            data.server.alpn = b"h2"
        elif HTTP2_IS_SAFE:
            data.server.alpn_offers = (b"h2", b"http/1.1")
        else:
            data.server.error = _NEEDS_12
            self._note_gap(_NEEDS_12)

    def tls_clienthello(self, data: tls.ClientHelloData) -> None:
        offers = data.client_hello.alpn_protocols
        if not HTTP2_IS_SAFE and b"h2" in offers and b"http/1.1" not in offers:
            self._note_gap(_NEEDS_12)

    def client_disconnected(self, client: connection.Client) -> None:
        self._clients.discard(client.id)


class FixedAddons(AddonManager):
    """Remembers which functions serve each hook. Add every addon before the proxy starts.

    A request fires eight hooks, and mitmproxy's own manager asks every addon anew about each.
    """

    def __init__(self, master: Master) -> None:
        super().__init__(master)  # type: ignore[no-untyped-call]
        self._functions: dict[str, list[Callable[..., Any]]] = {}

    async def trigger_event(self, event: Hook) -> None:
        if "scriptloader" in self.lookup:  # scripts come and go
            await super().trigger_event(event)
            return
        if event.name not in self._functions:
            found = (getattr(addon, event.name, None) for addon in traverse(self.chain))
            self._functions[event.name] = [function for function in found if callable(function)]
        for function in self._functions[event.name]:
            try:
                with safecall():
                    result = function(*event.args())
                    if result is not None and inspect.isawaitable(result):
                        await result
            except exceptions.AddonHalt:
                return


class LogFilter(logging.Filter):
    """Keeps traffic out of mitmproxy's log, which quotes malformed lines, pings and the messages of exceptions.

    What mitmproxy says about a connection, or with an exception, never reaches its handlers. If it is a warning, we
    log it, cut where quoting can begin, and once a minute at most.
    """

    def __init__(self, log: Logger) -> None:
        super().__init__()
        self._log = log
        self._warned: set[str] = set()
        self._period_began = time.monotonic()

    def install(self) -> None:
        """Adds the filter for good: mitmproxy still logs after the recorder is done, while it closes connections."""
        logging.getLogger("mitmproxy.proxy.server").setLevel(logging.WARNING)
        for handler in logging.getLogger().handlers:
            handler.addFilter(self)
        if logging.lastResort:  # it prints the records once mitmdump has removed its own handlers
            logging.lastResort.addFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.exc_info and not hasattr(record, "client") and record.name != "mitmproxy.master":
            return True
        stopping = record.exc_info and record.exc_info[0] is asyncio.CancelledError  # Python 3.11 logs each connection
        if record.levelno >= logging.WARNING and not stopping:
            self._warn(_without_quotes(record))
        return False

    def _warn(self, message: str) -> None:
        if time.monotonic() - self._period_began > _PERIOD:
            self._warned, self._period_began = set(), time.monotonic()
        if message not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(message)
            self._log.warning(f"mitmproxy: {message}")


def _without_quotes(record: logging.LogRecord) -> str:
    """Returns the start of a message, up to where it may quote traffic, and the type of its exception."""
    words = _OWN_WORDS.match(record.getMessage())
    message = words[0].removesuffix(" b").strip() if words else ""
    if record.exc_info and record.exc_info[0]:
        return f"{message} ({record.exc_info[0].__name__})"
    return message
