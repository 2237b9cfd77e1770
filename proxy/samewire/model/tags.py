"""Tags: what stands in a capture where a secret stood on the wire.

A tag is `<REDACTED:id:shape>` with notes after the shape: the alphabet and length, such as `alnum_20`; `opaque`; of
what the daemon issued, `prefix_sk_live_` and `repeats_20`; a piece, such as `0-40`; and the encodings that the value
stood in, innermost first.

A tag has no character that JSON escapes, and the parsers in `bodies` read it as one word, so it is the same text in
every layer. Traffic that says `REDACTED:` itself is stored as `REDACTED:!`.
"""

from functools import lru_cache
from typing import NamedTuple

from samewire.model import literals
from samewire.model.alphabets import class_of
from samewire.model.lazy import regex
from samewire.model.randomness import has_become_a_pattern, has_other_prefix

MARK = "REDACTED:"
OPENING = f"<{MARK}"
ESCAPED_MARK = "REDACTED:!"
PATTERN = r"<REDACTED:\w++(?::[\w-]++)++>"
_KEYED_ID = regex("k[0-9a-f]{16}")
_PLAIN_ID = regex("h[0-9a-f]{16}")
TAG = regex(PATTERN)
VARIABLE_PREFIX = "SAMEWIRE_SECRET_"

_PIECE_NOTE = regex(r"([0-9]{1,9})-([0-9]{1,9})")
_REPEATS_NOTE = regex(r"repeats_([0-9]{1,3})")
_ALPHABET_NOTE = regex(r"([a-z][a-z0-9]*)_([0-9]{1,8})")


class Tag(NamedTuple):
    """Stands for one occurrence of a secret."""

    id: str  # the same for the same value
    shape: str
    opaque: bool = False  # only its looks made it a secret: it may as well be a checksum
    piece: tuple[int, int] | None = None  # if only this span of the secret stood here
    encodings: tuple[str, ...] = ()
    alphabet: str = ""  # see `alphabets`; a tag of release 0.1.0 has none, and no length
    length: int = 0  # a password's is rounded up
    prefix: str = ""  # such as `sk_live_`
    repeats: int | None = None  # see `randomness.repeats_in`; a tag with a plain digest for its id leaves out a 0

    def __str__(self) -> str:
        parts = [self.id, self.shape]
        if self.alphabet:
            parts.append(f"{self.alphabet}_{self.length}")
        if self.opaque:
            parts.append("opaque")
        if self.prefix:
            parts.append(f"prefix_{self.prefix}")
        if self.repeats is not None:
            parts.append(f"repeats_{self.repeats}")
        if self.piece:
            parts.append(f"{self.piece[0]}-{self.piece[1]}")
        return f"<{MARK}{':'.join([*parts, *self.encodings])}>"

    @property
    def signature(self) -> bool:
        """Whether it stands for the body's HMAC under the secret `id`."""
        return self.shape.startswith("hmac-")

    def resembles(self, other: "Tag") -> bool:
        """Says that one build could have given both values: they agree in class, prefix and rough length."""
        if _presentation(self) != _presentation(other):
            return False
        if self.id == other.id and not (self.signature or other.signature):
            return True  # the operator may supply a value of another length at replay
        if not (self.alphabet and other.alphabet):
            return _rough_shape(self) == _rough_shape(other)
        if self.has_other_prefix(other) or self.has_become_a_pattern(other):
            return False
        shorter, longer = sorted((self.length, other.length))
        if {self.alphabet, other.alphabet} == {"digits", "hex"} and 8 <= shorter == longer:
            return True  # hex digits can be all decimal by chance
        return class_of(self.alphabet) == class_of(other.alphabet) and longer <= 1.5 * shorter + 1

    def has_grown_into(self, live: "Tag") -> bool:
        """Says that a secret is of the same sort as this one, but much longer."""
        is_alike = not self.signature and self.resembles(live._replace(length=self.length))
        return live.length > self.length and is_alike and not self.resembles(live)

    def has_other_prefix(self, live: "Tag") -> bool:
        """Says that a prefix has changed, as from `sk_live_` to `sk_test_`."""
        return has_other_prefix(self.prefix, self.length, live.prefix, live.length)

    def has_become_a_pattern(self, live: "Tag") -> bool:
        """Says that this secret was random, and the live one is a pattern such as all zeros."""
        if not live.repeats or (self.repeats is None and not _PLAIN_ID.fullmatch(self.id)):
            return False  # the recorded one may have been the same pattern
        return has_become_a_pattern(self.repeats or 0, live.repeats, live.length)


def _presentation(tag: Tag) -> tuple[bool, int, bool]:
    """Returns whether the value is a JSON number, how long a piece of it is shown, and whether it is in base64."""
    shown = tag.piece[1] - tag.piece[0] if tag.piece else 0
    return "bare" in tag.encodings, shown, any("base64" in encoding for encoding in tag.encodings)


def _rough_shape(tag: Tag) -> str:
    return "long" if tag.shape == "uuid" or tag.shape.startswith("hex") else tag.shape


@lru_cache(maxsize=4096)
def parse_tag(text: str) -> Tag:
    """Reads a text that `TAG` has matched."""
    _, tag_id, description = text[1:-1].split(":", 2)
    return Tag(tag_id, *_described(description)[1:])


@lru_cache(maxsize=1024)  # secrets of one kind differ only in their ids
def _described(description: str) -> Tag:
    """Reads the shape and the notes of a tag, such as `long:alnum_20`."""
    shape, *notes = description.split(":")
    piece, alphabet, length = None, "", 0
    prefix, repeats = "", None
    encodings = []
    for note in notes:
        if found := _PIECE_NOTE.fullmatch(note):
            piece = int(found[1]), int(found[2])
        elif note.startswith("prefix_"):
            prefix = note.removeprefix("prefix_")
        elif found := _REPEATS_NOTE.fullmatch(note):
            repeats = int(found[1])
        elif found := _ALPHABET_NOTE.fullmatch(note):
            alphabet, length = found[1], int(found[2])
        elif note != "opaque":
            encodings.append(note)
    return Tag("", shape, "opaque" in notes, piece, tuple(encodings), alphabet, length, prefix, repeats)


def is_keyed(tag_id: str) -> bool:
    """Says whether a tag's id was made with its vault's key, and so is another in each run for the same secret."""
    return bool(_KEYED_ID.fullmatch(tag_id))


def tags_in(text: str) -> list[Tag]:
    """Returns the tags of a text, in order."""
    if len(text) < literals.LONG:
        return list(map(parse_tag, TAG.findall(text)))
    found = (TAG.match(text, start) for start in literals.starts_of(text, OPENING))
    return [parse_tag(each[0]) for each in found if each]


def variable(tag_id: str) -> str:
    """Returns the name of the environment variable that supplies a secret."""
    return VARIABLE_PREFIX + tag_id.upper()
