"""Serves HTTP/1 on one connection from the candidate: directly, as a proxy, or inside a proxy's tunnel.

A connection that turns out to be HTTP/2 is handed on.

Whatever is sent and cannot be read as a request still becomes a call, with the method CONNECT, so that it is judged.
"""

import asyncio
import ssl
import time
from collections.abc import Callable
from contextlib import suppress

import h11

from samewire.events import End, Event, Headers, Message, Request, Response
from samewire.events.framing import wire_message
from samewire.model.lazy import regex
from samewire.protocols.codecs import Codecs
from samewire.replayer.http1_bytes import HEAD_LIMIT, chunk, has_body, headers_of, last_chunk, response_bytes
from samewire.replayer.listeners.call import Call
from samewire.replayer.listeners.connection import Connection
from samewire.replayer.origins import join_origin, split_origin
from samewire.settings import Dependency

_ABSOLUTE = regex(r"(?i)(https?)://([^/?#]*)/?(.*)")
_TLS_HANDSHAKE = b"\x16"
_HTTP2_PREFACE = b"PRI * HTTP/2"
_SILENCE = 3.0  # a tunnel that stays silent this long awaits a greeting, so it is not HTTP
_BAD_GATEWAY = b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class Caller:
    """One connection from the candidate to a listener."""

    def __init__(
        self,
        connection: Connection,
        client: str,
        dependency: Dependency,
        tls_context: Callable[[str], ssl.SSLContext],
        codecs: Codecs,
        announce: Callable[[Call], object],
    ) -> None:
        self._connection, self._client = connection, client
        self._tls_context, self._codecs, self._announce = tls_context, codecs, announce
        self._is_proxy = not dependency.url
        # The scheme, host and port that the candidate wants to reach, as far as that is known.
        self._server = ("http", dependency.host, dependency.port) if self._is_proxy else split_origin(dependency.url)
        self._listener_host = dependency.host
        self._call: Call | None = None
        self._dismissed = False

    async def serve(self) -> None:
        try:
            await self._follow_into_tls(self._listener_host)
            while not self._dismissed and await self._serve_one():
                pass
        except Exception:  # whatever went wrong, the candidate tried to reach something, and that must be judged
            if not self._dismissed:
                _, host, port = self._server
                self._announce(Call(self._request("CONNECT", f"{host}:{port}", join_origin(*self._server))))
                with suppress(OSError):
                    await self._connection.write(_BAD_GATEWAY)
        finally:
            self._connection.close()

    def dismiss(self) -> None:
        """Takes no more calls. An answer that was given still goes out, and a call without one is dropped."""
        self._dismissed = True
        if self._call:
            self._call.drop()
        self._connection.stop_reading()

    async def _follow_into_tls(self, host: str) -> None:
        """Begins TLS if the candidate does, with a certificate for `host`."""
        if (await self._connection.peek()).startswith(_TLS_HANDSHAKE):
            if self._is_proxy:
                self._server = ("https", *self._server[1:])
            await self._connection.start_tls(self._tls_context(host))

    async def _serve_one(self) -> bool:
        """Serves one request, and returns whether another may follow."""
        if (await self._connection.peek()).startswith(_HTTP2_PREFACE):
            from samewire.replayer.listeners.http2 import Http2Caller  # only HTTP/2 pays for importing h2

            await Http2Caller(self._connection, self._as_recorded, self._codecs, self._announce).serve()
            return False
        parser = h11.Connection(h11.SERVER, HEAD_LIMIT)
        head = await self._next_part(parser)
        if not isinstance(head, h11.Request):
            return False
        request = self._as_recorded(head.method.decode(), head.target.decode(), headers_of(head))
        request = await self._with_body(request, parser)
        self._connection.unread(parser.trailing_data[0])
        if request.method == "CONNECT" and self._is_proxy:
            await self._open_tunnel(request.target)
            return True
        if self._dismissed:
            return False
        self._call = Call(request)
        self._announce(self._call)
        last = parser.their_state is h11.MUST_CLOSE
        try:
            return await self._answer(self._call, chunked=head.http_version == b"1.1", last=last) and not last
        except OSError:  # the candidate did not wait for the answer
            return False

    async def _next_part(self, parser: h11.Connection) -> object:
        while (part := parser.next_event()) is h11.NEED_DATA:
            parser.receive_data(await self._connection.read())
        return part

    async def _with_body(self, request: Request, parser: h11.Connection) -> Request:
        if parser.they_are_waiting_for_100_continue:
            await self._connection.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        reader = self._codecs.reader(request, request)
        while isinstance(part := await self._next_part(parser), h11.Data):
            list(reader.feed(bytes(part.data)))
        trailers = headers_of(part) if isinstance(part, h11.EndOfMessage) else ()
        (whole,) = reader.finish(trailers)
        assert isinstance(whole, Request)
        return whole

    async def _open_tunnel(self, authority: str) -> None:
        self._server = split_origin(f"http://{authority}")
        await self._connection.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        async with asyncio.timeout(_SILENCE):
            if not await self._connection.peek():
                raise ConnectionError("the tunnel was closed unused")
        await self._follow_into_tls(self._server[1])

    def _request(self, method: str, target: str, origin: str, headers: Headers = ()) -> Request:
        request = Request(0, time.time(), "daemon", method=method, target=target, origin=origin, headers=headers)
        return request.replace(protocol="HTTP/1.1", client=self._client)

    def _as_recorded(self, method: str, target: str, headers: Headers) -> Request:
        """Returns the head of a request as mitmproxy showed it to the recorder."""
        origin = join_origin(*self._server)
        scheme, _, host = origin.partition("://")
        if absolute := _ABSOLUTE.fullmatch(target):
            target = f"/{absolute[3]}"
            if self._is_proxy:
                scheme, host = absolute.group(1, 2)
        stated = next((value for name, value in headers if name.lower() == "host"), "")
        if not stated:
            headers = (("Host", host), *headers)
        if self._is_proxy:
            origin = join_origin(*split_origin(f"{scheme}://{stated or host}"))
        else:  # reverse mode rewrites Host
            headers = tuple((name, host if name.lower() == "host" else value) for name, value in headers)
        return self._codecs.with_schema(self._request(method, target, origin, headers))

    async def _answer(self, call: Call, *, chunked: bool, last: bool) -> bool:
        """Sends the answer as it is given, and returns whether it was whole."""
        response, method = await call.next_event(), call.request.method
        if not isinstance(response, Response) or response.status < 200:
            return False
        (wire,) = self._codecs.to_wire(call.request, response, response)
        assert isinstance(wire, Response)
        await self._connection.write(response_bytes(wire, method, chunked=chunked, last=last))
        if response.stream and has_body(method, response.status):
            return await self._answer_stream(call, response, chunked)
        return True

    async def _answer_stream(self, call: Call, response: Response, chunked: bool) -> bool:
        while True:
            for event in self._codecs.to_wire(call.request, response, await call.next_event()):
                if not isinstance(event, Message):
                    return await self._end_stream(event, chunked)
                data = wire_message(event, response.stream)
                await self._connection.write(chunk(data) if chunked else data)

    async def _end_stream(self, end: Event, chunked: bool) -> bool:
        if not isinstance(end, End) or end.error:
            return False
        if chunked:
            await self._connection.write(last_chunk(end.trailers))
        return True
