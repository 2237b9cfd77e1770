"""How the judge recognises, in any text, the values that it carries.

A tag, a UUID or a ULID is found by its pattern. An id such as `aK3x9Zq1` or 7 has no pattern, so it is found only once
its name or a rule has marked it.
"""

from functools import lru_cache
from typing import NamedTuple

from samewire.events import Event
from samewire.model import tags
from samewire.model.lazy import regex
from samewire.model.literals import CacheKey
from samewire.model.places import words_of
from samewire.model.shapes import ID_PATTERN, ULID_PATTERN
from samewire.model.times import is_time_name

# Each of these is the same text in every encoding.
ID_OR_TAG = regex(rf"{tags.PATTERN}|{ID_PATTERN}")

_UUID_FROM_FIRST_DASH = regex(r"-(?<=[0-9a-fA-F]{8}-)(?:[0-9a-fA-F]{4}-){3}[0-9a-fA-F]{12}")
_RECENT_ULID = regex(r"0[0-9A-HJKMNP-TV-Z]{25}")
_ULID = regex(ULID_PATTERN)
_RUNS_ONLY = bytes(code if bytes([code]).isalnum() else ord(" ") for code in range(256))
_ID_NAME = regex(r"(?:^|_)(?:ids?|uu?id|guid|[osu]id|handle|nonce|ref|rev|(?:idempoten|dedup)\w+(?<!hash))\Z")
_CURSOR_NAME = regex(r"cursor|continu|marker|scroll|token\Z|state\Z|(?:^|_)(?:next|after|before)\Z")


def binding_key(token: str) -> str:
    """Returns the key under which a match of `ID_OR_TAG` is bound: a tag's id, or a UUID in lower case."""
    if token[0] == "<":
        return tags.parse_tag(token).id
    return token.lower() if "-" in token else token


def ids_and_tags_in(event: Event) -> frozenset[str]:
    """Returns the `binding_key` of each UUID, ULID and tag in an event."""
    return _ids_and_tags(CacheKey(event.head_text())) | _ids_and_tags(CacheKey(event.body))


@lru_cache(maxsize=4)  # an answer is searched when the capture shows it, and again when it is compared
def _ids_and_tags(key: CacheKey) -> frozenset[str]:
    text = key.text
    # Each of these patterns begins with a literal, which makes it many times as fast as `ID_OR_TAG`.
    found = [text[rest.start() - 8 : rest.end()].lower() for rest in _UUID_FROM_FIRST_DASH.finditer(text)]
    found += [tag.id for tag in tags.tags_in(text)]
    if _RECENT_ULID.search(text):
        found += _ULID.findall(text)
    return frozenset(found)


def runs_in(text: str) -> list[str]:
    """Splits a text into its runs of ASCII letters and digits. They are the same in every encoding."""
    return text.encode("ascii", "replace").translate(_RUNS_ONLY).decode().split()


def longest_run(value: str) -> str:
    """Returns the longest run in a value: `aK3x9Zq1` of `cus_aK3x9Zq1`. A text without that cannot hold the value."""
    return max(runs_in(value), key=len, default="")


class Name(NamedTuple):
    """What a key says about its value."""

    id: bool
    time: bool
    etag: bool
    cursor: bool


@lru_cache(maxsize=4096)
def read_name(name: str) -> Name:
    words = words_of(name)
    return Name(
        id=bool(_ID_NAME.search(words)),
        time=is_time_name(words),
        etag=words.endswith(("etag", "e_tag")),
        cursor=bool(_CURSOR_NAME.search(words)),
    )
