"""Says quickly which texts need not be decoded, because nothing in them can be secret. It errs towards decoding.

A text is *suspect* if it has a secret name, the start of a format or an opaque value, also under escapes or in base64.
Whether it holds a *known* secret is asked separately, because the rest of the event may yet make one known.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from samewire.model import tags
from samewire.model.literals import as_ascii
from samewire.model.places import Place, name_of
from samewire.rules import Redaction
from samewire.vault import cards, looks
from samewire.vault.find import formats, names
from samewire.vault.find.known import base64_holds_secret
from samewire.vault.looks import Span
from samewire.vault.store import wrapped
from samewire.vault.store.index import Index
from samewire.vault.store.spellings import unescaped

_SURE, _IF_RANDOM = 0, 1  # the numbers of the two patterns in a set
_PLUS_IN_A_VALUE = r'=[^\s"<>]*\+'  # which a form reads as a space, so that it can hide the ends of an opaque value
_ANYTHING = "(?s:.)"


class Scan:
    """A text, with the views of it that are searched and their runs. Each is worked out once, when it is needed."""

    __slots__ = ("_views", "has_no_spots", "text")

    def __init__(self, text: str, has_no_spots: bool = False) -> None:
        self.text = text
        self.has_no_spots = has_no_spots  # `Sieve.spots` has been through it already
        self._views: list[tuple[str, list[Span]]] = []

    def views(self) -> list[tuple[str, list[Span]]]:
        """Returns the text, the text without its escapes if it has any, and the texts that stand in it in base64."""
        if not self._views:
            self._views.append((self.text, looks.runs_in(self.text)))
            plain = unescaped(self.text)
            if plain != self.text:
                self._views.append((plain, looks.runs_in(plain)))
            texts = {each.text for view, runs in self._views for each in wrapped.texts_in(view, runs)}
            if texts:
                self._views += Scan("\n".join(sorted(texts))).views()
        return self._views

    def holds_known(self, index: Index, short_secrets: Iterable[str] = ()) -> bool:
        """Says that the text may hold a secret of the index, or one of the short ones."""
        for view, runs in self.views():
            if any(index.find(view, runs)) or base64_holds_secret(view, runs, index):
                return True
            if any(secret in view for secret in short_secrets):
                return True
        return False


class Sieve:
    """Says which texts, headers and places are suspect under one set of rules."""

    def __init__(self, redaction: Redaction) -> None:
        hints = tuple(row.hint for row in formats.FORMATS)
        hints += tuple(cards.HINT if shape == "card" else _ANYTHING for shape in sorted(redaction.formats))
        self._patterns = _patterns(tuple(redaction.names), tuple(redaction.names_if_random), hints)
        self._pattern_set = formats.pattern_set(self._patterns)
        self.suspects_header = lru_cache(maxsize=2048)(self._suspects_header)
        self._suspects_keys = lru_cache(maxsize=2048)(self._suspects_keys_uncached)

    def suspects(self, scan: Scan) -> bool:
        matches = () if scan.has_no_spots else self._matches(scan.text)
        if _SURE in matches:
            return True
        for view, runs in scan.views():
            if view is not scan.text:
                matches = self._matches(view)
            if _SURE in matches or looks.opaque_spans(view, runs):
                return True
            if _IF_RANDOM in matches and looks.may_hold_random(view):
                return True
        return False

    def spots(self, text: str) -> Iterator[Span]:
        """Yields where the raw text has a secret name or the start of a format."""
        for found in formats.any_pattern(self._patterns).finditer(as_ascii(text)):
            yield found.span()

    def mentions_a_name(self, text: str) -> bool:
        """Says that a text without escapes may have a secret name or format. If it has not, no rule need be asked."""
        return bool(self._matches(text))

    def suspects_place(self, place: Place) -> bool:
        """Says that the keys above a value can make it secret, whatever its own text is."""
        return self._suspects_keys(tuple([key for key in place[1:] if isinstance(key, str)]))

    def _suspects_keys_uncached(self, keys: tuple[str, ...]) -> bool:
        return self.mentions_a_name(" ".join(keys)) or names.is_carrier(name_of(keys))

    def _suspects_header(self, name: str, value: str) -> bool:
        if "cookie" in name.lower() or "=?" in value or names.may_sign(name):
            return True
        return self.suspects(Scan(f"{name} {value}"))

    def _matches(self, text: str) -> Sequence[int]:
        return self._pattern_set.Match(text.encode("utf-8", "replace")) or ()


@lru_cache(maxsize=16)
def _patterns(sure_names: tuple[str, ...], names_if_random: tuple[str, ...], hints: tuple[str, ...]) -> tuple[str, ...]:
    """Returns two patterns for RE2: what makes a text suspect, and what does so only beside a random value."""
    sure = [tags.MARK, _PLUS_IN_A_VALUE, *hints, *formats.LINK_HINTS, *names.HINTS, *map(_name_pattern, sure_names)]
    return tuple("|".join(each) for each in (sure, [*map(_name_pattern, names_if_random)]) if each)


def _name_pattern(glob: str) -> str:
    """Returns a pattern for the longest literal part of a glob. A short one must be a word: `pin` is in `shipping`."""
    letters = re.sub(r"[\W\d_]", "", max(glob.split("*"), key=len)).lower()
    if not letters or not letters.isascii():
        return _ANYTHING
    loose = "[^a-zA-Z]*".join(letters)
    if len(letters) > 4 or glob.endswith("*"):
        return f"(?i:{loose})"
    may_be_joined = glob.startswith("*") and not glob.startswith("*_")
    word_start = "" if may_be_joined else "(?:^|[^a-z])"
    camel_case = f"{letters[0].upper()}(?i:{loose[1:]})"
    return f"(?:{word_start}(?i:{loose})|{camel_case})(?:[^a-z]|$)|{chr(0x60 + len(letters))}{letters}"  # as in CBOR
