"""TLS for the listeners, under the CA that the daemon already trusted while it was recorded: mitmproxy's."""

import ipaddress
import ssl
import tempfile
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from mitmproxy import certs

from samewire.model.errors import Unverified


class Certificates:
    def __init__(self, confdir: Path | None) -> None:
        folder = (confdir or Path("~/.mitmproxy")).expanduser()
        try:
            self._store = certs.CertStore.from_store(folder, "mitmproxy", 2048)
        except (OSError, ValueError, TypeError):
            raise Unverified(f"{folder}: cannot read or create mitmproxy's CA there") from None
        self._contexts: dict[str, ssl.SSLContext] = {}

    def context(self, host: str) -> ssl.SSLContext:
        """Returns a context that serves `host`, or the name that the client asks for."""
        if host not in self._contexts:
            self._contexts[host] = self._make(host)
        return self._contexts[host]

    def _make(self, host: str) -> ssl.SSLContext:
        try:
            name: x509.GeneralName = x509.IPAddress(ipaddress.ip_address(host))
        except ValueError:
            name = x509.DNSName(host)
        leaf = self._store.get_cert(host, x509.GeneralNames([name]))
        key = leaf.privatekey.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.NamedTemporaryFile() as file:  # mode 0600; `ssl` loads keys only from files
            file.write(b"".join([key, *(cert.to_pem() for cert in (leaf.cert, *leaf.chain_certs))]))
            file.flush()
            context.load_cert_chain(file.name)
        context.set_alpn_protocols(["http/1.1", "h2"])  # the first that the client offers
        context.sni_callback = lambda sock, asked, _: setattr(sock, "context", self.context(asked or host))
        return context
