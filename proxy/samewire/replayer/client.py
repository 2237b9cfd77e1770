"""Connections to the candidate, and to nothing else.

A request is never repeated, so one sent on a connection that the server is just closing would be a false alarm. A
connection is therefore reused only while that is safe.
"""

import socket
import ssl
import time
from functools import partial
from pathlib import Path
from weakref import WeakSet

from samewire.model.errors import Unverified
from samewire.model.events import Event
from samewire.replayer.http1 import join_origin, split_origin
from samewire.replayer.line import Line
from samewire.replayer.pump import Channel, Pump

__all__ = ["Client", "Line"]

_IDLE_LIMIT = 1.0  # below the keep-alive time of common servers (gunicorn: 2 s)
_PROBATION = 0.03  # some servers close after each answer without saying so
_QUICK = 2.0


class Client:
    def __init__(self, pump: Pump, target_url: str, ca: Path | None, timeout: float) -> None:
        try:
            scheme, host, port = split_origin(target_url)
        except ValueError:  # the URL is not quoted: it may hold a password
            raise Unverified("--target must be a URL like http://127.0.0.1:8000") from None
        self.origin = join_origin(scheme, host, port)
        self._pump, self._address, self._timeout = pump, (host, port), timeout
        self._host = self.origin.partition("://")[2]
        trust = _trusting(ca) if ca or scheme == "https" else None  # a bad --ca is a mistake even if unused
        self._tls = trust if scheme == "https" else None
        self._channels: WeakSet[Channel] = WeakSet()  # the pump holds those that are open
        self._idle: dict[Channel, float] = {}
        self._keeps_alive: bool | None = None  # not known yet

    def listening(self) -> bool:
        try:
            with socket.create_connection(self._address, min(self._timeout, _QUICK)) as sock:
                if self._tls:
                    self._tls.wrap_socket(sock, server_hostname=self._address[0]).close()
        except ssl.SSLCertVerificationError as error:
            why = error.verify_message.rstrip(".")
            raise Unverified(f"the certificate of {self.origin} is not trusted: {why}; name its CA with --ca") from None
        except OSError as error:
            if isinstance(error, ssl.SSLError) and error.reason == "WRONG_VERSION_NUMBER":
                raise Unverified(f"{self.origin} does not speak TLS; did you mean http://{self._host}?") from None
            return False
        return True

    def send(self, request: Event) -> Line:
        return Line(request, self._host, self._reuse() or self._connect(), self._release)

    def close(self) -> None:
        for channel in list(self._channels):
            channel.close()

    def _connect(self) -> Channel | None:
        try:
            sock = socket.create_connection(self._address, self._timeout)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                sock = self._tls.wrap_socket(sock, server_hostname=self._address[0], do_handshake_on_connect=False)
        except OSError:
            return None
        channel = Channel(self._pump, sock)
        self._channels.add(channel)
        return channel

    def _release(self, channel: Channel) -> None:
        if self._keeps_alive is False:
            channel.close()
        else:
            self._idle[channel] = time.monotonic()
            channel.receiver = partial(self._disturbed, channel, self._idle[channel])

    def _disturbed(self, channel: Channel, since: float, _: bytes) -> None:
        """An idle connection was closed, or was sent bytes that answer nothing."""
        channel.close()
        self._idle.pop(channel, None)
        if time.monotonic() - since < _IDLE_LIMIT:
            self._keeps_alive = False

    def _reuse(self) -> Channel | None:
        while self._idle:
            channel, since = self._idle.popitem()
            if self._keeps_alive is None:
                time.sleep(max(since + _PROBATION - time.monotonic(), 0))
            channel.poll()
            if not channel.closed and self._keeps_alive is not False and time.monotonic() - since < _IDLE_LIMIT:
                self._keeps_alive = True
                return channel
            channel.close()
        return None


def _trusting(ca: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        why = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise Unverified(f"{ca}: cannot be used for --ca: {why}") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 alone would refuse many home-made staging CAs
    context.set_alpn_protocols(["http/1.1"])
    return context
