"""Puts live secrets in place of the tags of an event that is to be sent."""

import base64
import json
import re
import uuid
from collections.abc import Callable
from random import Random
from string import ascii_letters, ascii_lowercase, digits

from samewire.bodies import escapes
from samewire.events import Event, Headers, Request
from samewire.model import alphabets
from samewire.model.errors import Unverified
from samewire.model.lazy import regex
from samewire.model.tags import ESCAPED_MARK, MARK, TAG, Tag, parse_tag, tags_in
from samewire.model.text import to_bytes
from samewire.vault import cards
from samewire.vault.find import headers
from samewire.vault.store import wrapped
from samewire.vault.store.secrets import Secret, Store
from samewire.vault.store.spellings import spelled

_JSON_NUMBER = regex(r"-?[0-9][0-9.eE+-]*")
_MOST_DRAWS = 20

_LONGEST = 1 << 24
# Any other alphabet gets a character of each kind, for a password policy. These two symbols need no escape anywhere.
_ALL_KINDS = (*alphabets.GROUPS["alnum"], "!", "-")


def filled(event: Event, store: Store) -> Event:
    """Returns the event as it is to be sent."""
    text = event.text()
    if MARK not in text and "=?" not in text and "basic " not in text.lower():
        return event
    body = filled_text(event.body, store)
    changes = {"target": filled_text(event.target, store)} if isinstance(event, Request) else {}
    with_body = event.replace(body=body, claims={}, **changes)
    headers, trailers = (_filled_headers(each, with_body, store) for each in (event.headers, event.trailers))
    return with_body.replace(headers=headers, trailers=trailers)


def _filled_headers(stored: Headers, signed: Event, store: Store) -> Headers:
    result = []
    for name, value in stored:
        if ":" in value or "=?" in value:  # a tag has a colon, and so has the `user:password` of Basic
            value = headers.closed(name, value, filled_text(value, store, signed))
        result.append((name, value))
    return tuple(result)


def signed_again(redacted: Event, before: Event, after: Event, store: Store) -> Headers:
    """Returns the headers of an event whose body was edited after it was filled, with the HMACs of the new body."""
    renewed = {}
    for (name, stored), filled_header in zip(redacted.headers, before.headers, strict=False):
        if any(tag.signature for tag in tags_in(stored)):
            renewed[filled_header] = name, filled_text(stored, store, after)
    return tuple(renewed.get(header, header) for header in after.headers)


def filled_text(text: str, store: Store, signed: Event | None = None) -> str:
    """Returns a text with its tags filled. `signed` is the event whose body a signature in the text is made of."""
    if MARK not in text:
        return text
    if wrapped.STORED.search(text):
        return _with_base64(text, store, lambda part: _with_secrets(part, store, signed))
    return _with_secrets(text, store, signed)


def _with_base64(text: str, store: Store, fill: Callable[[str], str]) -> str:
    """Encodes each text again that stood in base64. `fill` fills the tags, in it and round it."""
    pieces, position = [], 0
    for found in wrapped.STORED.finditer(text):
        inner = escapes.decode(fill(found["text"]), "url")
        inner = _with_base64(inner, store, lambda part: part.replace(ESCAPED_MARK, MARK))  # its tags are filled already
        store.note_wrapped(inner, found["text"])
        pieces += [fill(text[position : found.start()]), escapes.encode(inner, found["spellings"].split("."))]
        position = found.end()
    return "".join([*pieces, fill(text[position:])])


def _with_secrets(text: str, store: Store, signed: Event | None) -> str:
    pieces, position = [], 0
    for found in TAG.finditer(text):
        tag = parse_tag(found[0])
        start, end = found.span()
        value = secret_for(tag, store).value
        if signed and tag.shape in headers.SHAPES:
            value = headers.signature(value, to_bytes(signed.body, signed.charset), tag.shape)
        if "bare" in tag.encodings and _JSON_NUMBER.fullmatch(value):
            quote = len(escapes.encode('"', tag.encodings))  # the tag needed quotes, and the number does not
            start, end = start - quote, end + quote
        pieces += [text[position:start].replace(ESCAPED_MARK, MARK), spelled(value, tag)]
        position = end
    return "".join([*pieces, text[position:].replace(ESCAPED_MARK, MARK)])


def secret_for(tag: Tag, store: Store) -> Secret:
    """Returns the secret that a tag stands for. One that is not known here gets a stand-in, the same one each time."""
    secret = store.by_id.get(tag.id)
    if secret:
        store.get(secret.value)  # it is in use, so it is the last to be forgotten
        return secret
    if store.forgotten:
        raise Unverified("the candidate issued more secrets than can be kept; split the capture")
    if tag.signature:
        tag = Tag(tag.id, "long")  # the tag describes the signature, and not its key
    return store.add(Secret(_unused_stand_in(tag, store), tag.id, tag.shape, False, tag.alphabet, tag.length))


def _unused_stand_in(tag: Tag, store: Store) -> str:
    """A short stand-in could be drawn twice, and then a wrong PIN would be the right one."""
    random = Random(store.key + to_bytes(tag.id))  # so vaults that share a key send the same stand-ins
    for _ in range(_MOST_DRAWS):
        value = stand_in(tag, random)
        if not store.get(value):
            break
    return value


def _drawn(random: Random, length: int, characters: str = ascii_letters + digits) -> str:
    return "".join(random.choices(characters, k=length))


def _jwt(random: Random) -> str:
    header, claims = {"alg": "HS256", "typ": "JWT"}, {"sub": _drawn(random, 12)}
    parts = (json.dumps(header).encode(), json.dumps(claims).encode(), random.randbytes(32))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def _card(random: Random, notes: tuple[str, ...]) -> str:
    """Returns a number with a right check digit that fits the mask among a tag's notes. An older tag has none."""
    mask = next(filter(cards.MASK.fullmatch, notes), "4" + "x" * 15).replace("_", " ")
    while True:
        number = re.sub("x", lambda _: random.choice(digits), mask)
        if cards.passes_luhn(re.sub(r"\D", "", number)):
            return number


_BY_FORMAT: dict[str, Callable[[Random], str]] = {
    "jwt": _jwt,
    "uuid": lambda random: str(uuid.UUID(bytes=random.randbytes(16), version=4)),
    "email": lambda random: f"{_drawn(random, 12, ascii_lowercase)}@example.com",
    "phone": lambda random: "+1202555" + _drawn(random, 4, digits),
}


def stand_in(tag: Tag, random: Random) -> str:
    """Returns a random value that looks as the tag says."""
    if tag.shape == "card":
        return _card(random, tag.encodings)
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
