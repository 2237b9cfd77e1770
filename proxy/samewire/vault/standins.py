"""Values to send for secrets that nobody supplied. Each is random, and has the shape that its tag names."""

import base64
import json
import re
import secrets
import string
import uuid
from collections.abc import Callable

from samewire.vault.patterns import passes_luhn


def _random(length: int, alphabet: str = string.ascii_letters + string.digits) -> str:
    return "".join(secrets.choice(alphabet) for _ in range(length))


def _jwt() -> str:
    parts = ({"alg": "HS256", "typ": "JWT"}, {"sub": _random(12)})
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)
    return ".".join([*encoded, secrets.token_urlsafe(32)])


def _card() -> str:
    head = "4" + _random(14, string.digits)
    return next(head + digit for digit in string.digits if passes_luhn(head + digit))


_MAKERS: dict[str, Callable[[], str]] = {
    "jwt": _jwt,
    "uuid": lambda: str(uuid.uuid4()),
    "number": lambda: _random(1, "123456789") + _random(7, string.digits),
    "email": lambda: f"{_random(12, string.ascii_lowercase)}@example.com",
    "phone": lambda: "+1202555" + _random(4, string.digits),
    "card": _card,
    "long": lambda: "Sw7-" + _random(28),
    "short": lambda: "Sw7-" + _random(10),  # all four kinds of character, for a password policy
}


def stand_in(shape: str) -> str:
    if digits := re.fullmatch(r"hex(\d{1,3})", shape):
        return _random(int(digits[1]), "0123456789abcdef")
    return _MAKERS.get(shape, _MAKERS["long"])()
