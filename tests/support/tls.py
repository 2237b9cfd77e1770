"""A private CA, a certificate that it signed for `shop.test` and loopback, and a client's self-signed one."""

import ipaddress
import ssl
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from mitmproxy import certs

from support.server import HOST

NAME = "shop.test"


class Pki(NamedTuple):
    ca: Path
    pem: Path  # the key and its certificate
    client: Path  # the same for a client

    def serving(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.pem)
        return context


def private_pki(folder: Path) -> Pki:
    key, ca = certs.create_ca("Staging", "Staging CA", 2048)
    names = x509.GeneralNames([x509.DNSName(NAME), x509.IPAddress(ipaddress.ip_address(HOST))])
    pki = Pki(folder / "ca.pem", folder / "shop.pem", folder / "alice.pem")
    pki.ca.write_bytes(ca.public_bytes(Encoding.PEM))
    leaf = certs.dummy_cert(key, ca, NAME, names).to_pem()
    key_pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    pki.pem.write_bytes(key_pem + leaf)
    alice = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "alice")])
    client = x509.CertificateBuilder(alice, alice, key.public_key(), 2).not_valid_before(ca.not_valid_before_utc)
    signed = client.not_valid_after(ca.not_valid_after_utc).sign(key, SHA256())
    pki.client.write_bytes(key_pem + signed.public_bytes(Encoding.PEM))
    return pki
