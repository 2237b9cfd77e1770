"""The forms in which a secret comes back that are no escapes of a format: decoded, quoted, in another charset or case.

A tag names such a form first among its encodings, so that replay sends the live value in the form that the client used.
"""

from collections.abc import Callable
from urllib.parse import unquote

from samewire.bodies import escapes
from samewire.model.lazy import regex
from samewire.model.tags import Tag
from samewire.model.text import to_bytes, to_text

_MAX_LAYERS = 8
_ESCAPE_MARKS = (("json", "\\"), ("html", "&"), ("url", "%"))
_CASELESS = regex(r"[0-9a-f-]{16,}|[0-9A-F-]{16,}")  # hex digits, or a UUID


def _as_latin_1(value: str) -> str:
    return to_text(value.encode("latin-1", "replace"))


def _from_latin_1(value: str) -> str:
    return to_bytes(value).decode("latin-1")


# These names stand in the tags of stored captures, so none may change its meaning.
_FORMS: dict[str, Callable[[str], str]] = {
    "unurl": lambda value: unquote(value, errors="surrogateescape"),  # a cookie's value, sent back in a header
    "latin1": _as_latin_1,
    "unlatin1": _from_latin_1,
    "upper": str.upper,
    "lower": str.lower,
    "sql": lambda value: value.replace("'", "''"),
    "csv": lambda value: value.replace('"', '""'),
    "slashed": lambda value: value.replace("'", "\\'"),
}


def form_of(secret: str, seen: str) -> str:
    """Returns the name of the form in which a secret was seen, or an empty text if it was seen as it is."""
    if seen == secret:
        return ""
    return next((name for name, convert in _FORMS.items() if convert(secret) == seen), "")


def in_other_charset(value: str) -> str:
    """Returns a value in Latin-1 if it is in UTF-8, and the reverse. Returns it unchanged if that cannot be done."""
    if value.isascii():
        return value
    if max(value) <= "\xff":
        return _as_latin_1(value)
    return _from_latin_1(value) if any("\udc80" <= character <= "\udcff" for character in value) else value


def with_escaped_quotes(value: str) -> list[str]:
    """Returns a value as SQL, CSV and programs write it between quotes, if it holds a quote itself."""
    if "'" not in value and '"' not in value:
        return []
    return [_FORMS[name](value) for name in ("sql", "csv", "slashed")]


def in_other_case(value: str) -> str:
    """Returns a value in the other letter case, if its case means nothing. Else returns it unchanged."""
    return value.swapcase() if _CASELESS.fullmatch(value) else value


def spelled(value: str, tag: Tag) -> str:
    """Returns a secret's value as it is to stand where a tag does."""
    encodings = []
    for name in tag.encodings:
        if name in _FORMS:
            value = _FORMS[name](value)
        else:
            encodings.append(name)
    if tag.piece:
        value = value[tag.piece[0] : tag.piece[1]]
    return escapes.encode(value, encodings)


def unescaped(text: str) -> str:
    """Undoes the escapes of JSON, HTML and URLs, in whatever order they were made. The result is only to search in."""
    for _ in range(_MAX_LAYERS):
        before = text
        if "\\" in text:
            text = text.replace('\\"', '"')  # by far the commonest escape, and this is much faster than decoding it
        for codec, mark in _ESCAPE_MARKS:
            if mark in text:
                text = escapes.decode(text, codec)
        if text == before:
            break
    return text
