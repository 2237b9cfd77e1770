"""A private CA, and a certificate that it signed for `shop.test` and loopback."""

import ipaddress
import ssl
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from mitmproxy import certs

from support.server import HOST

NAME = "shop.test"


class Pki(NamedTuple):
    ca: Path
    pem: Path  # the key and its certificate

    def serving(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.pem)
        return context


def private_pki(folder: Path) -> Pki:
    key, ca = certs.create_ca("Staging", "Staging CA", 2048)
    names = x509.GeneralNames([x509.DNSName(NAME), x509.IPAddress(ipaddress.ip_address(HOST))])
    pki = Pki(folder / "ca.pem", folder / "shop.pem")
    pki.ca.write_bytes(ca.public_bytes(Encoding.PEM))
    leaf = certs.dummy_cert(key, ca, NAME, names).to_pem()
    pki.pem.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()) + leaf)
    return pki
