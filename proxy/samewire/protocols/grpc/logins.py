"""Tells where a password may stand in protobuf messages whose fields have no names."""

from collections.abc import Iterator
from typing import Any

from samewire.events import Request
from samewire.model.lazy import regex
from samewire.model.places import words_of
from samewire.protocols.protobuf import RAW

_LOGIN_WORDS = regex(
    r"log_?[io]n|sign_?(?:in|on|up)|register|registration|auth|authn|authenticate|authentication|unlock|otp|totp|mfa"
    r"|pass(?:word|wd|phrase|code)s?|credentials?|(?:create|add|new|update)_(?:user|account|session)s?"
    r"|user_add|(?:create|add|put|set|store|update|get|issue|request|exchange)_(?:\w+_)?(?:secret|token|pin)s?"
)
_LONGEST_PHRASE = 3
_ADDRESS_OR_TYPE = regex(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}|type\.googleapis\.com/[\w.]+")


def is_named_for_logins(request: Request) -> bool:
    """Says that the last part of a request's path speaks of a login or a password, as in `/shop.Users/SignIn`.

    A bare verb takes its object from the service, so `/shop.Users/Create` is read as `create users`.
    """
    service, _, method = request.path.rstrip("/").rpartition("/")
    words = words_of(method).split("_")
    if len(words) == 1:
        words += words_of(service.rpartition("/")[2].rpartition(".")[2]).split("_")
    phrases = (words[start : start + length + 1] for start in range(len(words)) for length in range(_LONGEST_PHRASE))
    return words[0] != "list" and any(_LOGIN_WORDS.fullmatch("_".join(phrase)) for phrase in phrases)


def is_field_number(key: str) -> bool:
    """Says that a key of a stored message is no name, but a number or the mark of bytes that could not be read."""
    return key.isdigit() or key == RAW


def may_be_password(text: str) -> bool:
    """Says that a text is neither an e-mail address nor the type of an `Any`."""
    return bool(text) and not (len(text) < 300 and _ADDRESS_OR_TYPE.fullmatch(text))


def possible_passwords(tree: Any) -> Iterator[str]:
    """Yields the texts of a message that stands by number: `ann` and `x` for `{"1": "ann", "2": {"1": ["x"]}}`."""
    if isinstance(tree, dict):
        yield from possible_passwords([value for key, value in tree.items() if key != "timestamp"])
    elif isinstance(tree, list):
        for item in tree:
            yield from possible_passwords(item)
    elif isinstance(tree, str) and may_be_password(tree):
        yield tree
