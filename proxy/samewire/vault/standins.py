"""Makes stand-ins: values to send for the secrets that nobody supplied.

A stand-in has the shape, alphabet and length that its tag names, so a server takes it if it took the recorded value.
"""

import base64
import json
import re
import uuid
from collections.abc import Callable
from random import Random
from string import ascii_letters, ascii_lowercase, digits

from samewire.model import alphabets
from samewire.model.tags import Tag
from samewire.vault.formats import passes_luhn

_LONGEST = 1 << 24
# Any other alphabet gets a character of each kind, for a password policy. These two symbols need no escape anywhere.
_ALL_KINDS = (*alphabets.GROUPS["alnum"], "!", "-")


def _drawn(random: Random, length: int, characters: str = ascii_letters + digits) -> str:
    return "".join(random.choices(characters, k=length))


def _jwt(random: Random) -> str:
    header, claims = {"alg": "HS256", "typ": "JWT"}, {"sub": _drawn(random, 12)}
    parts = (json.dumps(header).encode(), json.dumps(claims).encode(), random.randbytes(32))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def _card(random: Random) -> str:
    head = "4" + _drawn(random, 14, digits)
    return next(head + digit for digit in digits if passes_luhn(head + digit))


_BY_FORMAT: dict[str, Callable[[Random], str]] = {
    "jwt": _jwt,
    "uuid": lambda random: str(uuid.UUID(bytes=random.randbytes(16), version=4)),
    "email": lambda random: f"{_drawn(random, 12, ascii_lowercase)}@example.com",
    "phone": lambda random: "+1202555" + _drawn(random, 4, digits),
    "card": _card,
}


def stand_in(tag: Tag, random: Random) -> str:
    """Returns a random value that looks as the tag says."""
    if tag.shape in _BY_FORMAT:
        return _BY_FORMAT[tag.shape](random)
    alphabet, length = (tag.alphabet, min(tag.length, _LONGEST)) if tag.length else _guess_from(tag.shape)
    if alphabet == "digits":
        return _drawn(random, 1, "123456789") + _drawn(random, length - 1, digits)  # it may have to be a JSON number
    if alphabet in alphabets.BASE64:
        return _base64(random, length, padding=alphabets.BASE64.index(alphabet))
    return _with_each_group(random, length, alphabets.GROUPS.get(alphabet, _ALL_KINDS))


def _guess_from(shape: str) -> tuple[str, int]:
    """Returns an alphabet and a length for a tag that names none."""
    if hex_digits := re.fullmatch(r"hex(\d{1,3})", shape):
        return "hex", int(hex_digits[1])
    if shape == "number":
        return "digits", 8
    return alphabets.SYMBOLS, 14 if shape == "short" else 32


def _with_each_group(random: Random, length: int, groups: tuple[str, ...]) -> str:
    """The first character is from the first group, so no value begins with a symbol."""
    one_of_each = "".join(random.choice(group) for group in groups)
    plain = "".join(group for group in groups if group.isalnum())
    return (one_of_each + _drawn(random, length - len(one_of_each), plain))[:length]


def _base64(random: Random, length: int, padding: int) -> str:
    """Letters and digits are valid in both alphabets of base64. A last `A` leaves the unused bits empty."""
    end = "A" + "=" * padding
    return _with_each_group(random, max(length - len(end), 0), alphabets.GROUPS["alnum"]) + end
