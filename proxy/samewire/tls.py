"""TLS towards a daemon: whom to trust (`--ca`), and which certificate to show (`--client-cert`)."""

import ssl
from pathlib import Path

from samewire.model.errors import Unverified


def client_context(ca: Path | None, client_cert: Path | None) -> ssl.SSLContext:
    """Raises `Unverified` if one of the files cannot be used."""
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        why = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise Unverified(f"{ca}: cannot be used for --ca: {why}") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 alone would refuse many home-made staging CAs
    if client_cert:
        _show(client_cert, context)
    return context


def _show(client_cert: Path, context: ssl.SSLContext) -> None:
    try:
        context.load_cert_chain(client_cert, password="")  # without a password, OpenSSL would ask on the terminal
    except OSError as error:
        needed = "it must hold a certificate and its key, in PEM and without a passphrase"
        why = needed if isinstance(error, ssl.SSLError) else error.strerror
        raise Unverified(f"{client_cert}: cannot be used for --client-cert: {why}") from None
