"""Reads which resources a request names by a number or a word, and which ones a write created.

A UUID or a token means the same wherever it stands. The id 7 or the slug `tea` means something only with its noun, so
each is known by a key such as `orde/7`. A noun is cut to four letters, which joins `/categories` and `category_id`.
If that joins two nouns by chance, a slice only keeps a step more.
"""

from itertools import pairwise
from urllib.parse import unquote, urlsplit

from samewire.events import Event, Request
from samewire.model.lazy import regex

_SEARCHED = 1 << 16  # characters of a body
_VERSIONED = frozenset(("api", "rest", "v", "page"))  # a number after these is no id
_OWN = frozenset(("me", "my", "self", "current"))  # these name another resource for each user
# The names of fields, in JSON (also inside a string), a query or a form.
_VALUE_FOLLOWS = r"""\\?"?\s*[:=]\s*\\?"?"""
_NUMBER_FIELD = regex(rf"(?:_id|Id|ID|\bid|\bpk){_VALUE_FOLLOWS}(\d{{1,18}})(?![\w.-])")
_NOUN_BEFORE = regex(r"[A-Z]?[a-z]+\Z")
_NAMING_FIELD = regex(rf'"(id|pk|number|slug|name|key|code){_VALUE_FOLLOWS}([\w.-]{{1,100}})')
_USER_FIELD = regex(rf"(?i)\b(?:user(?:_?name)?|login|e-?mail|name){_VALUE_FOLLOWS}([^\"&\\]{{1,100}})")


def segments_of(path: str) -> list[str]:
    return [segment for segment in unquote(path).split("/") if segment]


def keys_in_path(path: str) -> list[tuple[str, str]]:
    """Returns each segment that may be an id, with its key. For `/orders/7` that is `("7", "orde/7")`."""
    pairs = pairwise(segments_of(path))
    return [
        (member, _key(noun, member)) for noun, member in pairs if noun not in _VERSIONED and not {noun, member} & _OWN
    ]


def keys_in_fields(event: Event) -> list[tuple[str, str]]:
    """Returns each numeric id in a query or a body, with its key: `("7", "orde/7")` for `order_id=7`.

    The key is empty for a bare `id`, which has no noun.
    """
    text = event.body[:_SEARCHED]
    if isinstance(event, Request):
        text = f"{event.query} {text}"
    found = []
    for field in _NUMBER_FIELD.finditer(text):
        noun = _NOUN_BEFORE.search(text[max(field.start() - 30, 0) : field.start()])
        found.append((field[1], _key(noun[0], field[1]) if noun else ""))
    return found


def created_by(path: str, answer: Event) -> list[tuple[str, str]]:
    """Returns the ids, with their keys, that the answer to a write at `path` may have given to something new."""
    first_values = dict(reversed(_NAMING_FIELD.findall(answer.body[:_SEARCHED])))
    collection = segments_of(path)[-1:]
    found = [(value, _key(noun, value)) for noun in collection for value in first_values.values()]
    try:
        location = urlsplit(answer.header("location")).path
    except ValueError:
        location = ""
    numbered = [(member, key) for member, key in keys_in_path(location) if member.isdigit()]
    return [*found, *numbered, *keys_in_fields(answer)]


def user_in(event: Event) -> str:
    """Returns the user that a body names, as that of a login or a sign-up does, or an empty text."""
    field = _USER_FIELD.search(event.body, 0, _SEARCHED)
    return unquote(field[1]).lower() if field else ""


def _key(noun: str, member: str) -> str:
    return f"{noun.lower().removesuffix('s')[:4]}/{member}"
