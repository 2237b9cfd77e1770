"""Stands in for the candidate's dependencies: takes its calls, and sends the answers that it is given.

Nothing here can open a connection, so no failure can pass a call on. Whatever is sent and cannot be read as a request
still becomes a call, with the method CONNECT, so that it is judged. Each connection has a thread.
"""

import os
import re
import selectors
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Self

import h11

from samewire.bodies.framing import BodyReader, wire_message
from samewire.model.errors import Unverified
from samewire.model.events import Event
from samewire.replayer.http1 import HEAD_LIMIT, has_body, headers_of, join_origin, response_bytes, split_origin
from samewire.settings import Dependency

if TYPE_CHECKING:
    from samewire.replayer.certificates import Certificates

_ABSOLUTE = re.compile(r"(?i)(https?)://([^/?#]*)/?(.*)")
_TLS_HANDSHAKE = b"\x16"
_SILENCE = 3.0  # a tunnel that stays silent this long awaits a greeting, so it is not HTTP


class Call:
    def __init__(self, request: Event) -> None:
        self.request = request
        self._answer: SimpleQueue[Event] = SimpleQueue()

    def answer(self, events: list[Event]) -> None:
        """Send a response, or more of a stream. An `end` with an error, or with no response, drops the connection."""
        for event in events:
            self._answer.put(event)

    def refuse(self) -> None:
        headers, body = [("Content-Type", "text/plain")], "samewire: the capture has no answer to this call\n"
        self.answer([Event("response", 0, time.time(), "peer", status=502, headers=headers, body=body)])

    def drop(self) -> None:
        self.answer([Event("end", 0, time.time(), "peer", error="dropped")])

    def answers(self) -> Iterator[Event]:
        """Blocks until each is given."""
        while True:
            yield self._answer.get()


class Listeners:
    def __init__(self, dependencies: Sequence[Dependency], confdir: Path | None, wake: Callable[[], None]) -> None:
        self.calls: deque[Call] = deque()
        self._dependencies, self._confdir, self._wake = dependencies, confdir, wake
        self._certificates: Certificates | None = None
        self._visits: dict[_Visit, threading.Thread] = {}
        self._lock = threading.Lock()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        if not self._dependencies:
            return self
        with ExitStack() as stack:
            if not all(dependency.url for dependency in self._dependencies):
                self.certificates()  # now, so that a candidate started next finds the CA's file
            selector = stack.enter_context(selectors.DefaultSelector())
            for dependency in self._dependencies:
                selector.register(stack.enter_context(_listen(dependency)), selectors.EVENT_READ, dependency)
            bell, button = map(stack.enter_context, socket.socketpair())
            selector.register(bell, selectors.EVENT_READ)
            acceptor = threading.Thread(target=self._accept, args=(selector,), daemon=True)
            acceptor.start()
            stack.callback(self._dismiss)
            stack.callback(acceptor.join)
            stack.callback(button.send, b".")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def certificates(self) -> "Certificates":
        from samewire.replayer.certificates import Certificates  # only TLS pays for importing mitmproxy

        with self._lock:
            self._certificates = self._certificates or Certificates(self._confdir)
            return self._certificates

    def announce(self, call: Call) -> None:
        self.calls.append(call)
        self._wake()

    def _accept(self, selector: selectors.BaseSelector) -> None:
        while True:
            for key, _ in selector.select():
                if not key.data or not isinstance(key.fileobj, socket.socket):
                    return
                with suppress(OSError):
                    visit = _Visit(self, key.data, *key.fileobj.accept())
                    thread = self._visits[visit] = threading.Thread(target=self._serve, args=(visit,), daemon=True)
                    thread.start()

    def _serve(self, visit: "_Visit") -> None:
        try:
            visit.serve()
        finally:
            del self._visits[visit]

    def _dismiss(self) -> None:
        """Answers that were given still go out, if the candidate takes them within a second."""
        deadline, visits = time.monotonic() + 1, self._visits.copy()
        for visit in visits:
            visit.dismiss(socket.SHUT_RD)
        for visit, thread in visits.items():
            thread.join(max(deadline - time.monotonic(), 0))
            visit.dismiss(socket.SHUT_RDWR)


def _listen(dependency: Dependency) -> socket.socket:
    family = socket.AF_INET6 if ":" in dependency.host else socket.AF_INET
    try:
        server = socket.create_server((dependency.host, dependency.port), family=family, backlog=512)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise Unverified(f"--dependency cannot listen on {dependency.host}:{dependency.port}: {why}") from None
    server.setblocking(False)
    return server


class _Visit:
    """One connection from the candidate."""

    def __init__(self, owner: Listeners, dependency: Dependency, sock: socket.socket, address: tuple[str, int]) -> None:
        self._owner, self._socket, self._client = owner, sock, address[0]
        self._fixed = bool(dependency.url)
        self._server = split_origin(dependency.url) if self._fixed else ("http", dependency.host, dependency.port)
        self._name = dependency.host  # for the certificate
        self._unread = b""
        self._call: Call | None = None
        self._dismissed = False

    def serve(self) -> None:
        try:
            self._socket.setblocking(True)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._open(tunnel=False)
            while not self._dismissed and self._exchange():
                pass
        except Exception:  # whatever went wrong, the candidate tried to reach something, and that must be judged
            if not self._dismissed:
                _, host, port = self._server
                self._owner.announce(Call(self._event("CONNECT", f"{host}:{port}")))
                with suppress(OSError):
                    self._socket.sendall(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        finally:
            self._socket.close()

    def dismiss(self, how: int) -> None:
        self._dismissed = True
        if self._call:
            self._call.drop()
        with suppress(OSError):
            socket.socket.shutdown(self._socket, how)  # a TLS socket's own would go on in plain text

    def _open(self, *, tunnel: bool) -> None:
        """Begin TLS if the candidate does."""
        self._socket.settimeout(_SILENCE if tunnel else None)
        first = b""
        with suppress(ConnectionError):
            first = self._unread or self._socket.recv(1, socket.MSG_PEEK)
        self._socket.settimeout(None)
        if tunnel and not first:
            raise ConnectionError
        if first == _TLS_HANDSHAKE:
            if not self._fixed:
                self._server = ("https", *self._server[1:])
            context = self._owner.certificates().context(self._name)
            self._socket = secured = context.wrap_socket(self._socket, True, do_handshake_on_connect=False)
            secured.do_handshake()

    def _exchange(self) -> bool:
        """Serve one request, and say whether another may follow."""
        parser = h11.Connection(h11.SERVER, HEAD_LIMIT)
        if self._unread:
            parser.receive_data(self._unread)
        if not isinstance(head := self._next(parser), h11.Request):
            return False
        request = self._request(head)
        if parser.they_are_waiting_for_100_continue:
            self._socket.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        reader = BodyReader(request)
        while isinstance(part := self._next(parser), h11.Data):
            deque(reader.feed(bytes(part.data)), 0)
        reader.finish()[0].into(request)
        self._unread = parser.trailing_data[0]
        if request.method == "CONNECT" and not self._fixed:
            return self._tunnel(request.target)
        return self._answer(request, chunked=head.http_version == b"1.1", last=parser.their_state is h11.MUST_CLOSE)

    def _next(self, parser: h11.Connection) -> object:
        while (part := parser.next_event()) is h11.NEED_DATA:
            try:
                parser.receive_data(self._socket.recv(1 << 16))
            except OSError:  # between requests, a reset is a way to leave
                parser.receive_data(b"")
        return part

    def _tunnel(self, authority: str) -> bool:
        self._server = split_origin(f"http://{authority}")
        self._name = self._server[1]
        self._socket.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        self._open(tunnel=True)
        return True

    def _event(self, method: str, target: str) -> Event:
        request = Event("request", 0, time.time(), "daemon", method=method, target=target, protocol="HTTP/1.1")
        request.client, request.origin = self._client, join_origin(*self._server)
        return request

    def _request(self, head: h11.Request) -> Event:
        request = self._event(head.method.decode(), head.target.decode())
        request.headers = headers_of(head)
        scheme, _, host = request.origin.partition("://")
        if absolute := _ABSOLUTE.fullmatch(request.target):
            request.target = f"/{absolute[3]}"
            scheme, host = (scheme, host) if self._fixed else absolute.group(1, 2)
        if not request.header("host"):
            request.headers.insert(0, ("Host", host))
        if self._fixed:  # as mitmproxy's reverse mode did when the call was recorded
            request.headers = [(name, host if name.lower() == "host" else value) for name, value in request.headers]
        else:
            request.origin = join_origin(*split_origin(f"{scheme}://{request.header('host')}"))
        return request

    def _answer(self, request: Event, *, chunked: bool, last: bool) -> bool:
        request.time = time.time()
        call = self._call = Call(request)
        if self._dismissed:
            return False
        self._owner.announce(call)
        events = call.answers()
        response = next(events)
        if response.kind != "response" or response.status < 200:
            return False
        with suppress(OSError):  # the candidate did not wait for the answer
            self._socket.sendall(response_bytes(response, request.method, chunked=chunked, last=last))
            if response.stream and has_body(request.method, response.status):
                while (event := next(events)).kind == "message":
                    data = wire_message(event, response.stream)
                    self._socket.sendall(b"%x\r\n%s\r\n" % (len(data), data) if chunked else data)
                if event.error:
                    return False
                self._socket.sendall(b"0\r\n\r\n" * chunked)
            return not last
        return False
