"""Puts live secrets in place of the tags of an event that is to be sent."""

from random import Random

from samewire.bodies import escapes
from samewire.events import Event, Headers, Request
from samewire.model.errors import Unverified
from samewire.model.lazy import regex
from samewire.model.tags import ESCAPED_MARK, MARK, TAG, Tag, parse_tag, tags_in
from samewire.model.text import to_bytes
from samewire.vault import credentials, signatures
from samewire.vault.spellings import spelled
from samewire.vault.standins import stand_in
from samewire.vault.store import Secret, Store

_JSON_NUMBER = regex(r"-?[0-9][0-9.eE+-]*")
_MOST_DRAWS = 20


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


def _filled_headers(headers: Headers, signed: Event, store: Store) -> Headers:
    result = []
    for name, value in headers:
        if ":" in value or "=?" in value:  # a tag has a colon, and so has the `user:password` of Basic
            value = credentials.closed(name, value, filled_text(value, store, signed))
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
    pieces, position = [], 0
    for found in TAG.finditer(text):
        tag = parse_tag(found[0])
        start, end = found.span()
        value = secret_for(tag, store).value
        if signed and tag.shape in signatures.SHAPES:
            value = signatures.signature(value, to_bytes(signed.body, signed.charset), tag.shape)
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
