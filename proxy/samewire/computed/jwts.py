"""Mints a JWT again from the header and claims that a capture stores of it."""

import json
import warnings
from typing import Any, NamedTuple, TypeGuard

_TIME_CLAIMS = ("exp", "iat", "nbf", "auth_time")


class UnfitKey(Exception):
    """The key cannot make a signature of the kind that a token's header names."""


class Jwt(NamedTuple):
    header: dict[str, Any]
    claims: dict[str, Any]

    def is_valid_at(self, time: float) -> bool:
        begins, ends = self.claims.get("nbf"), self.claims.get("exp")
        return not (_is_number(begins) and time < begins) and not (_is_number(ends) and time >= ends)

    def moved_by(self, seconds: float) -> "Jwt":
        """Returns the token as it would be had it been issued so much later. An expired one stays expired."""
        times = {name: self.claims[name] + int(seconds) for name in _TIME_CLAIMS if _is_number(self.claims.get(name))}
        return Jwt(self.header, self.claims | times)


def _is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def read_token(stored: str) -> Jwt | None:
    """Reads one entry of `Event.claims`. An encrypted token has no claims to read."""
    try:
        parts = json.loads(stored)
        token = Jwt(parts["header"], parts["claims"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return token if isinstance(token.header, dict) and isinstance(token.claims, dict) else None


def mint(token: Jwt, key: str) -> str:
    """Signs a token with an HMAC key or a private key in PEM form. Raises UnfitKey."""
    import jwt

    algorithm = str(token.header.get("alg"))
    if key.lstrip().startswith("-----BEGIN"):
        key = key.replace("\\n", "\n")  # as it stands in many settings files
    payload = json.dumps(token.claims, separators=(",", ":")).encode()
    header = {"typ": None} | token.header  # or PyJWT would add a type that the token did not have
    try:
        with warnings.catch_warnings(action="ignore"):  # a short key is the service's own choice
            return jwt.PyJWS().encode(payload, "" if algorithm == "none" else key, algorithm, header)
    except (jwt.PyJWTError, ValueError, TypeError, AttributeError, NotImplementedError):
        raise UnfitKey(algorithm) from None


def with_wrong_signature(minted: str) -> str:
    """Changes the first character of the signature, for a token that was forged in the recording too."""
    signed, _, signature = minted.rpartition(".")
    return f"{signed}.{'B' if signature.startswith('A') else 'A'}{signature[1:]}"
