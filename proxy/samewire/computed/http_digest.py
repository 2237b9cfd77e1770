"""HTTP Digest authentication, in which a client sends a hash of its password, the server's nonce and the request."""

import hashlib

from samewire.events import E, Request
from samewire.events.framing import wire_body
from samewire.model.lazy import regex
from samewire.model.text import to_bytes, to_text

_PARAMETER = regex(r'([\w-]+) *= *("(?:[^"\\]|\\.)*+"|[^\s,]*)')
_HASHES = {"sha-256": "sha256", "sha-512": "sha512", "sha-512-256": "sha512_256", "sha": "sha1"}


def parameters_of(request: Request) -> dict[str, str]:
    """Returns the parameters of `Authorization: Digest ...`. Any other request has none."""
    header = request.header("authorization")
    pairs = _PARAMETER.findall(header) if header[:7].lower() == "digest " else []
    return {name.lower(): value.strip('"') for name, value in pairs}


def with_parameters(request: E, **values: str) -> E:
    spelled = {name: value if name == "nc" else f'"{value}"' for name, value in values.items()}
    sent = request.header("authorization")
    header = _PARAMETER.sub(lambda it: f"{it[1]}={spelled[it[1].lower()]}" if it[1].lower() in values else it[0], sent)
    return request.with_header("authorization", header)


def response_for(request: Request, password: str) -> str:
    get = parameters_of(request).get
    algorithm, qop = get("algorithm", "").lower(), get("qop", "")

    def digest(*parts: str) -> str:
        return hashlib.new(_HASHES.get(algorithm.removesuffix("-sess"), "md5"), to_bytes(":".join(parts))).hexdigest()

    secret = digest(get("username", ""), get("realm", ""), password)
    if algorithm.endswith("-sess"):
        secret = digest(secret, get("nonce", ""), get("cnonce", ""))
    body = [digest(to_text(wire_body(request)))] if qop == "auth-int" else []
    counted = [get("nc", ""), get("cnonce", ""), qop] if qop else []
    return digest(secret, get("nonce", ""), *counted, digest(request.method, get("uri", ""), *body))
