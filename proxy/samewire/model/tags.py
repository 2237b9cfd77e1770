"""Tags: what stands in a capture where a secret stood on the wire.

`<REDACTED:id:shape>`, then any of `:opaque`, a piece such as `:0-40`, and the encodings that the value stood in,
innermost first. A tag has no character that JSON escapes, and the parsers in `bodies` read it as one word, so it is
the same text in every layer. Traffic that says `REDACTED:` itself is stored as `REDACTED:!`.
"""

import re
from functools import lru_cache
from typing import NamedTuple

MARK = "REDACTED:"
ESCAPED_MARK = "REDACTED:!"
PATTERN = r"<REDACTED:\w++(?::[\w-]++)++>"
TAG = re.compile(PATTERN)
VARIABLE_PREFIX = "SAMEWIRE_SECRET_"


class Tag(NamedTuple):
    id: str
    shape: str
    opaque: bool = False  # only its looks made it a secret: it may as well be a checksum
    piece: tuple[int, int] | None = None
    encodings: tuple[str, ...] = ()

    def __str__(self) -> str:
        notes = ["opaque"] * self.opaque + ([f"{self.piece[0]}-{self.piece[1]}"] if self.piece else [])
        return f"<{MARK}{':'.join([self.id, self.shape, *notes, *self.encodings])}>"

    @property
    def signature(self) -> bool:
        """Does it stand for the body's HMAC under the secret `id`?"""
        return self.shape.startswith("hmac-")


@lru_cache(maxsize=4096)
def parse_tag(text: str) -> Tag:
    _, name, shape, *notes = text[1:-1].split(":")
    span = next(filter(None, (re.fullmatch(r"(\d{1,9})-(\d{1,9})", note) for note in notes)), None)
    encodings = tuple(note for note in notes if note != "opaque" and not note[0].isdigit())
    return Tag(name, shape, "opaque" in notes, (int(span[1]), int(span[2])) if span else None, encodings)


def tags_in(text: str) -> list[Tag]:
    return [parse_tag(found) for found in TAG.findall(text)] if MARK in text else []


def variable(tag_id: str) -> str:
    """The environment variable that supplies a secret."""
    return VARIABLE_PREFIX + tag_id.upper()
