"""Finds the secrets that were met before: as they are, in pieces, under escapes and in base64."""

import re
from collections.abc import Iterator

from samewire.bodies import escapes
from samewire.bodies.layers import Field
from samewire.model.lazy import regex
from samewire.model.shapes import UUID_PATTERN
from samewire.vault.find.hits import FoundBy, Hit
from samewire.vault.looks import Span, from_base64, runs_in, with_padding
from samewire.vault.store.index import Index
from samewire.vault.store.secrets import Secret, Store, Strength
from samewire.vault.store.spellings import form_of

_ESCAPE_MARKS = (("url", "%"), ("form", "+"), ("json", "\\"), ("html", "&"))
_MAX_ENCODINGS = 3  # one within the other
_INNER_CAPITAL = regex(r".[A-Z]")
_NO_BASE64 = regex(rf"{UUID_PATTERN}|\d{{4}}-\d\d-\d\dT\d\d")  # the two commonest runs: an id and a time
_LONG_RUN = 4096  # a longer run is an encoded file, which begins at its first character


def occurrences(field: Field, store: Store, runs: list[Span] | None = None) -> Iterator[Hit]:
    """Yields the known secrets, and the pieces of them, that stand in a value as they are."""
    for start, end, value, offset in store.index.find(field.value, runs):
        secret = store.get(value)
        if secret is None:
            continue
        forms = (form_of(secret.value, value),)
        if end - start == len(value):
            yield Hit(field, (start, end), secret, FoundBy.KNOWN, None, forms)
        else:
            yield Hit(field, (start, end), secret, FoundBy.PIECE, (offset, offset + end - start), forms)


def encoded_occurrences(field: Field, store: Store) -> Iterator[Hit]:
    """Yields the known secrets in encodings that no format announced, as where prose quotes a URL."""
    yield from _in_base64(field, store)
    for view in _decoded_views(field, set(), _MAX_ENCODINGS):
        yield from occurrences(view, store)
        yield from _in_base64(view, store)


def _decoded_views(field: Field, seen: set[str], layers: int) -> Iterator[Field]:
    for codec, mark in _ESCAPE_MARKS:
        if mark not in field.value:
            continue
        decoded = escapes.decode(field.value, codec)
        if decoded != field.value and decoded not in seen:
            seen.add(decoded)  # most codecs give the same in either order
            # A view is no layer of the body, so it has no depth.
            view = Field(field.slot, field.place, decoded, parent=field, raw=field.value, codec=codec, depth=-1)
            yield view
            if layers > 1:
                yield from _decoded_views(view, seen, layers - 1)


def _in_base64(field: Field, store: Store) -> Iterator[Hit]:
    """A run that is just a secret keeps that secret's id. One that holds more becomes a secret of its own."""
    for run in runs_in(field.value):
        start, end = with_padding(field.value, run)
        encoded = field.value[start:end]
        if not _may_be_base64(encoded):
            continue
        inner = next((text for text in _readings(encoded.rstrip("=")) if any(store.index.find(text))), None)
        if inner is None:
            continue
        secret = store.get(inner)
        if secret:
            forms = (form_of(secret.value, inner), escapes.spelling(inner, encoded, "base64"))
            yield Hit(field, (start, end), secret, FoundBy.KNOWN, None, forms)
        else:
            yield Hit(field, (start, end), store.learn(encoded, Strength.WEAK), FoundBy.KNOWN)


def base64_holds_secret(text: str, runs: list[Span], index: Index) -> bool:
    """Says that one of the runs of a text may be base64 that holds a known secret. All are decoded in one go."""
    candidates = [run for run in {text[start:end] for start, end in runs} if _may_be_base64(run)]
    if not candidates or not index:
        return False
    long_runs = [run for run in candidates if len(run) >= _LONG_RUN]
    joined = "".join([run for run in candidates if len(run) < _LONG_RUN])
    readings = [from_base64(joined[skip:]) for skip in range(4)] + [from_base64(run) for run in long_runs]
    return any(index.find("\n".join(readings)))


def _may_be_base64(run: str) -> bool:
    return bool(_INNER_CAPITAL.search(run)) and not _NO_BASE64.fullmatch(run)


def _readings(run: str) -> Iterator[str]:
    """A run may begin with a word or a path, so its base64 may start at any of four characters."""
    for skip in range(4 if len(run) < _LONG_RUN else 1):
        yield from_base64(run[skip:])


def echoes(field: Field, secret: Secret) -> Iterator[Hit]:
    """Yields where a secret that is too short for the index stands in a value.

    It must be the whole value or stand in quotes. Unless it is a word or a number, it may also stand between spaces.
    """
    value = secret.value
    if field.key or value not in field.value:
        return
    escaped = re.escape(value)
    patterns = [rf"\A{escaped}\Z", rf"""(?<=["'`]){escaped}(?=["'`])"""]
    if not value.isalpha() and not value.isdigit():
        patterns.append(rf"(?<![\w-]){escaped}(?![\w-])")
    elif value.isdigit():
        patterns.append(rf"(?<![^\s=]){escaped}(?![\w:/-]|\.\d)")
    for found in re.finditer("|".join(patterns), field.value):
        yield Hit(field, found.span(), secret, FoundBy.KNOWN)
