"""The candidate's address. Every socket that a replay opens is opened here, so it can lead nowhere else."""

import asyncio
import re
import ssl
from contextlib import suppress
from pathlib import Path

from samewire.model.errors import Unverified
from samewire.replayer.origins import join_origin, split_origin
from samewire.tls import client_context

_PROBE_TIMEOUT = 2.0
# The alerts by which a server refuses a client's certificate, or the lack of one. In TLS 1.3 they come later.
_REFUSAL = re.compile(r"_ALERT_.*(?:CERTIFICATE|UNKNOWN_CA|HANDSHAKE_FAILURE)")


class Endpoint:
    def __init__(self, url: str, ca: Path | None, client_cert: Path | None, timeout: float, alpn: str) -> None:
        try:
            scheme, self._host, self._port = split_origin(url)
        except ValueError:  # the URL is not quoted: it may hold a password
            raise Unverified("--target must be a URL like http://127.0.0.1:8000") from None
        self.origin = join_origin(scheme, self._host, self._port)
        self.authority = self.origin.partition("://")[2]
        self._timeout = timeout
        self._address = ""  # the IP address of the last connection
        self._tls: ssl.SSLContext | None = None
        if scheme == "https":
            self._tls = client_context(ca, client_cert)
            self._tls.set_alpn_protocols([alpn])
        elif ca or client_cert:
            client_context(ca, client_cert)  # a bad file is a mistake even if it is not used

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
            reason = error.reason if isinstance(error, ssl.SSLError) else ""
            if reason == "WRONG_VERSION_NUMBER":
                raise Unverified(f"{self.origin} does not speak TLS; did you mean http://{self.authority}?") from None
            if reason and _REFUSAL.search(reason):
                advice = "if it asks for a client certificate, give one that it accepts with --client-cert"
                raise Unverified(f"{self.origin} refused the TLS handshake ({reason}); {advice}") from None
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
