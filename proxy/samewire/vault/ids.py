"""Tells an opaque id, such as a `run_id` of 32 hex digits, from an opaque credential.

An id must stay readable, because replay has to send the very value that the candidate's database holds.
"""

from collections import OrderedDict
from enum import Enum, auto
from functools import lru_cache

from samewire.bodies.layers import Field
from samewire.model.lazy import regex
from samewire.model.places import words_of
from samewire.vault.looks import Span

MAX_IDS = 100_000

_ID = regex(r"[A-Za-z0-9_-]{22,64}")
_EXTENSION = regex(r"\.\w{1,8}")
_ID_NAME = regex(r"(?:.*_)?(?:ids?|uu?ids?|guids?|oid)|sub|kid|aud|azp")  # the last four are a JWT's
_COLLECTION = regex(r"[a-z_]*[a-rt-z]s|people|children|media")
_CREDENTIAL_WORD = regex(
    r"token|secret|sess|credential|passw|csrf|cookie|bearer|nonce|challenge|hook|invit|verif|confirm|activation|magic"
    r"|unsubscri|login|sign_?in|(?:^|_)(?:o?auth|authorizations?|resets?|shares?|links?|keys?|grants?|codes?|otps?"
    r"|access|refresh)(?:_|$)"
)


class Role(Enum):
    """What the place of an opaque value says about it."""

    ID = auto()
    CREDENTIAL = auto()  # it stands where an id would, but the name is that of something that lets one in
    UNKNOWN = auto()


def role_of(field: Field, span: Span) -> Role:
    """Returns the role of an opaque span of a field, by the field's name or by the path segment before it."""
    names = [key for key in field.place[1:] if isinstance(key, str) and not key.startswith("#")]
    if field.key or not names or not _is_written_like_an_id(field, span):
        return Role.UNKNOWN
    if field.name == "#segment":
        return _role_after_segment(names[-1])
    return _role_under_name(names[-1], names[-2] if len(names) > 1 else "")


def _is_written_like_an_id(field: Field, span: Span) -> bool:
    """An id is all of its value, but that in a path it may have an extension, as in `/orders/ID.json`."""
    start, end = span
    if start > 0 or not _ID.fullmatch(field.value, start, end):
        return False
    return end == len(field.value) or (field.name == "#segment" and bool(_EXTENSION.fullmatch(field.value, end)))


@lru_cache(maxsize=4096)
def _role_after_segment(segment: str) -> Role:
    words = words_of(segment)
    if _CREDENTIAL_WORD.search(words):
        return Role.CREDENTIAL
    is_a_word = not any(map(str.isdigit, segment))
    return Role.ID if is_a_word and _COLLECTION.fullmatch(words) else Role.UNKNOWN


@lru_cache(maxsize=4096)
def _role_under_name(name: str, holder: str) -> Role:
    """A bare `id` also goes by the key above it, as in `{"token": {"id": ...}}`."""
    words = words_of(name)
    if not _ID_NAME.fullmatch(words):
        return Role.UNKNOWN
    if "_" not in words:
        words = f"{words_of(holder)}_{words}"
    return Role.CREDENTIAL if _CREDENTIAL_WORD.search(words) else Role.ID


class KnownIds:
    """The opaque values that have stood as ids. They stay readable in other places too, such as a message or a link."""

    def __init__(self) -> None:
        self._values: OrderedDict[str, None] = OrderedDict()

    def __contains__(self, value: str) -> bool:
        return value in self._values

    def add(self, value: str) -> None:
        if len(value) <= 256:
            self._values[value] = None
            self._values.move_to_end(value)
        if len(self._values) > MAX_IDS:
            self._values.popitem(last=False)

    def copy(self) -> "KnownIds":
        twin = KnownIds()
        twin._values = self._values.copy()
        return twin
