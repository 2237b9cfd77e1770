"""The candidate's address. Every socket that a replay opens is opened here, so it can lead nowhere else."""

import asyncio
import ssl
from contextlib import suppress
from pathlib import Path

from samewire.model.errors import Unverified
from samewire.replayer.origins import join_origin, split_origin

_PROBE_TIMEOUT = 2.0


class Endpoint:
    def __init__(self, url: str, ca: Path | None, timeout: float, alpn: str) -> None:
        try:
            scheme, self._host, self._port = split_origin(url)
        except ValueError:  # the URL is not quoted: it may hold a password
            raise Unverified("--target must be a URL like http://127.0.0.1:8000") from None
        self.origin = join_origin(scheme, self._host, self._port)
        self.authority = self.origin.partition("://")[2]
        self._timeout = timeout
        self._address = ""  # the IP address of the last connection
        trust = _tls_context(ca, alpn) if ca or scheme == "https" else None  # a bad --ca is a mistake even if unused
        self._tls = trust if scheme == "https" else None

    async def connect(self, protocol: asyncio.BaseProtocol) -> bool:
        """Connects `protocol` to the candidate. Returns False if that fails."""
        try:
            await self._open(protocol, self._timeout)
        except OSError:
            return False
        return True

    async def is_listening(self) -> bool:
        """Whether a connection can be made. Raises `Unverified` for a mistake in TLS, which waiting would not mend."""
        try:
            probe = await self._open(asyncio.Protocol(), min(self._timeout, _PROBE_TIMEOUT))
        except ssl.SSLCertVerificationError as error:
            why = error.verify_message.rstrip(".")
            raise Unverified(f"the certificate of {self.origin} is not trusted: {why}; name its CA with --ca") from None
        except OSError as error:
            if isinstance(error, ssl.SSLError) and error.reason == "WRONG_VERSION_NUMBER":
                raise Unverified(f"{self.origin} does not speak TLS; did you mean http://{self.authority}?") from None
            return False
        probe.abort()
        return True

    async def _open(self, protocol: asyncio.BaseProtocol, seconds: float) -> asyncio.Transport:
        """Connects to the IP address that worked last, or else to the host by its name.

        Some servers need a connection for each step, and looking the name up would then cost more than the step.
        """
        async with asyncio.timeout(seconds):
            if self._address:
                with suppress(OSError):
                    return await self._open_at(self._address, protocol)
            return await self._open_at(self._host, protocol)

    async def _open_at(self, host: str, protocol: asyncio.BaseProtocol) -> asyncio.Transport:
        transport, _ = await asyncio.get_running_loop().create_connection(
            lambda: protocol, host, self._port, ssl=self._tls, server_hostname=self._host if self._tls else None
        )
        if peer := transport.get_extra_info("peername"):
            self._address = peer[0]
        return transport


def _tls_context(ca: Path | None, alpn: str) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        why = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise Unverified(f"{ca}: cannot be used for --ca: {why}") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 alone would refuse many home-made staging CAs
    context.set_alpn_protocols([alpn])
    return context
