"""Finds the other names of a value, and says which opaque values are ids.

In `{"name": "password", "value": "x"}`, the value `x` is called `value` and also `password`. Another name can come from
a label beside the value, from the key above it, or from the other keys of its object. One secret name is enough.
"""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from samewire.bodies.layers import Field
from samewire.model.lazy import regex
from samewire.model.places import BODY, PAGE, TABLE, Place, is_in_table, name_of, words_of
from samewire.model.shapes import is_plain_words
from samewire.vault.looks import Span

_LABEL_WORDS = ("name", "key", "field", "path", "param", "property")
_CARRIER_WORDS = ("old", "new", "current", "first", "second", "confirm", "raw", "plain", "string")
_PRIVATE_PARTS_OF_A_JWK = ("d", "p", "q", "dp", "dq", "qi", "k")
_LONGEST_LABEL = 200
_SHORTEST_FROM_A_SERVER = 8
_SHORTEST_IN_A_COLUMN = 4
_SIGNATURE_NAME = regex(r"(?i)sign|hmac|hash|digest")
_BOUND_VARIABLE = regex(r"(?<![\w$])(\w++)\s*+[:=]\s*+\$(\w++)")

# For RE2. Without one of these, a text has no value that only the other keys of its object make secret.
HINTS = (r"(?:^|[?&#])code=", "grant_type", r"\bkty\b", str(TABLE[1]))

_ID = regex(r"[A-Za-z0-9_-]{22,64}")
_HASHED = r"(?:[\w-]+-|(?<=\w\.))[\da-f]+(?:\.\w+)?"  # a file's name with the hash of its content
_BUILT_FILE = regex(rf"{_HASHED}\.(?:m?js|css|(png|jpe?g|gif|svg|ico|webp))\b|[\w-]+\.(?:woff2?|[ot]tf|eot)\b")
_EXTENSION = regex(r"\.\w{1,8}")
_ID_NAME = regex(r"(?:.*_)?(?:ids?|uu?ids?|guids?|oid)|sub|kid|aud|azp")  # the last four are a JWT's
_COLLECTION = regex(r"[a-z_]*[a-rt-z]s|people|children|media")
_CREDENTIAL_WORD = regex(
    r"token|secret|sess|credential|passw|csrf|cookie|bearer|nonce|challenge|hook|invit|verif|confirm|activation|magic"
    r"|unsubscri|login|sign_?in|(?:^|_)(?:o?auth|authorizations?|resets?|shares?|links?|keys?|grants?|codes?|otps?"
    r"|access|refresh)(?:_|$)"
)

_TABLE_OF_CREDENTIALS = regex(
    r"token|secret|sess|credential|passw|invit|verif|(?:^|_)(?:keys?|resets?|grants?|codes?|t?otps?|mfa)(?:_|$)"
)
_CONTENT_OF_A_ROW = regex(r"s?id|uuid|sess|(?:.*_)?(?:key|code|value|data|payload|seed|hash|hashed|digest)")
_SALT = regex(r"(?:.*_)?(?:salt|pepper)")

_KEY_IN_A_NAME = regex(r"[^.\[\]]+")
# Below a secret name, these keys say whose the secret is and what it is for.
_DESCRIPTION = regex(
    r"(?:.*_)?(?:ids?|uu?id|guid|sub|kid|arn|name|username|user|login|owner|by|e?mail|account|tenant|project|address"
    r"|host|server|domain|endpoint|ur[il]|path|region|bucket|database|type|kind|provider|method|alg|algorithm|format"
    r"|pattern|ref|version|scopes?|roles?|label|title|description|prefix|hint|fingerprint|etag|cursor|at|date|time)"
)


class _Part(Enum):
    """The part that a key plays."""

    LABEL = auto()  # its value names another value: `{"name": "password", ...}`
    CARRIER = auto()  # it only carries a value: `{..., "value": "x"}`
    TYPE = auto()  # it is a label if it says `password`
    HEADERS = auto()  # it may hold a list of pairs
    OTHER = auto()


class _Key(NamedTuple):
    part: _Part
    stem: str  # the words before the last, which pair `Tag.1.Key` with `Tag.1.Value`


@lru_cache(maxsize=8192)
def _read_key(name: str) -> _Key:
    last = words_of(name).rpartition("_")[2]
    stem = name[: max(name.lower().rfind(last), 0)].lstrip("@")
    if last in _LABEL_WORDS:
        return _Key(_Part.LABEL, stem)
    if last in ("value", "values") or (last in _CARRIER_WORDS and not stem):
        return _Key(_Part.CARRIER, stem)
    if last == "type" and not stem:
        return _Key(_Part.TYPE, stem)
    return _Key(_Part.HEADERS if last == "headers" else _Part.OTHER, stem)


def is_carrier(name: str) -> bool:
    """Says that a key only carries a value, which therefore goes by other names."""
    return _read_key(name).part is _Part.CARRIER


@lru_cache(maxsize=1024)
def may_sign(header_name: str) -> bool:
    """Says that a header, such as `X-Hub-Signature`, may hold the HMAC of its body."""
    return bool(_SIGNATURE_NAME.search(header_name))


def goes_by_the_path(field: Field, from_client: bool) -> bool:
    """Says that a value is named only by its request's path, as `{"new": "..."}` is in `PUT /me/password`."""
    if field.place != (*BODY, field.name):
        return False
    if not from_client and (len(field.value) < _SHORTEST_FROM_A_SERVER or is_plain_words(field.value)):
        return False  # an outcome, as in `{"data": "success"}` or `{"data": 1}`, which must be compared
    return field.name.lower() == "data" or is_carrier(field.name)


def is_secret_column(field: Field) -> bool:
    """Says that a column holds a salt, or what a table of credentials is about: `sessions.data`, `api_keys.key`."""
    if not is_in_table(field.place) or len(field.place) < 4 or len(field.value) < _SHORTEST_IN_A_COLUMN:
        return False
    table, column = (words_of(str(key)) for key in field.place[-2:])
    if column == "id" and field.codec == "bare":  # a number, which other rows refer to
        return False
    return bool(
        _SALT.fullmatch(column) or (_CONTENT_OF_A_ROW.fullmatch(column) and _TABLE_OF_CREDENTIALS.search(table))
    )


def describes(name: str) -> bool:
    """Says that a key below a secret name, such as `username` or `expires_at`, holds no secret itself."""
    return bool(_DESCRIPTION.fullmatch(words_of(name)))


def keys_above(field: Field) -> list[str]:
    """Returns the keys that a value stands below: `credentials` for `{"credentials": {"db": ...}}`.

    A form writes that as `credentials[db]`. The elements of a page and the segments of a path are no keys.
    """
    if field.name in ("#segment", "#host", "#user") or PAGE in field.place:
        return []
    keys = [key for key in field.place[1:] if isinstance(key, str) and key != "#text"]
    if keys:
        keys[-1:] = _KEY_IN_A_NAME.findall(keys[-1])
    return [] if not keys or describes(keys[-1]) else keys[:-1]


def other_names(fields: list[Field]) -> dict[Field, list[str]]:
    """Returns the other names of the values of one layer."""
    values = [field for field in fields if not field.key]
    own_names = {field.name for field in values}
    parts = {_read_key(name).part for name in own_names}
    names: dict[Field, list[str]] = {}
    if parts & {_Part.LABEL, _Part.CARRIER, _Part.TYPE}:
        names |= _Labels().names_of(values)
    if _Part.HEADERS in parts:
        names |= _names_in_header_pairs(values)
    if "code" in own_names:
        names |= {field: ["authorization_code"] for field in _oauth_codes(values)}
    if "kty" in own_names:
        names |= {field: ["private_key"] for field in _private_parts_of_jwks(values)}
    if "loc" in own_names:
        names |= _refused_inputs(values)
    return names


def bound_variables(text: str) -> Iterator[tuple[str, str]]:
    """Yields each variable of a query with the argument that it is bound to: `p` and `password` in `password: $p`."""
    for found in _BOUND_VARIABLE.finditer(text):
        yield found[2], found[1]


class _Labels:
    """Pairs labels with the values that they name, in one layer."""

    def __init__(self) -> None:
        # A group of labels is a dict from the label's own key to its text.
        self._beside: defaultdict[tuple[int, str], dict[str, str]] = defaultdict(dict)  # by owner and stem
        self._latest: dict[Place, dict[str, str]] = {}  # by the owner's place: what is nested deeper has another owner

    def names_of(self, fields: list[Field]) -> dict[Field, list[str]]:
        names: defaultdict[Field, list[str]] = defaultdict(list)
        carried = []  # each value with its groups of labels, which later fields may still add to
        for field in fields:
            if self._latest and field.place in self._latest:  # <entry key="password">...</entry>
                names[field] += self._latest.pop(field.place).values()
            part, stem = _read_key(field.name)
            if part is _Part.LABEL or (part is _Part.TYPE and field.value.lower() == "password"):
                self._add_label(field, stem)
            elif part is _Part.CARRIER:
                names[field] += self._names_above(field, stem)
                carried.append((field, self._beside[field.owner, stem], self._beside[field.owner, ""]))
        for field, with_its_stem, without_a_stem in carried:
            names[field] += (with_its_stem or without_a_stem).values()
        return names

    def _add_label(self, field: Field, stem: str) -> None:
        own_key = words_of(field.name)
        if own_key in self._beside[field.owner, stem]:  # keys and values take turns, as in a plist
            self._beside[field.owner, stem] = {}
        group = self._beside[field.owner, stem]
        group[own_key] = field.value[:_LONGEST_LABEL]
        self._latest[field.place[:-1]] = group

    def _names_above(self, field: Field, stem: str) -> list[str]:
        holder = _without_carriers(field.place)
        names = [stem or name_of(holder)]
        if len(field.place) - len(holder) > 1:
            names += self._latest.get(holder, {}).values()
        return names


def _without_carriers(place: Place) -> Place:
    """Returns a place without the last keys that only carry a value."""
    length = len(place)
    for index in range(len(place) - 1, 0, -1):
        key = place[index]
        if isinstance(key, str):
            if not is_carrier(key):
                break
            length = index
    return place[:length]


def _names_in_header_pairs(fields: list[Field]) -> dict[Field, list[str]]:
    """In `"headers": [["X-Api-Key", ...]]`, the first of a pair names the second."""
    items = [field for field in fields if _read_key(field.name).part is _Part.HEADERS and len(field.place) > 2]
    firsts = {field.place[:-1]: field.value[:_LONGEST_LABEL] for field in items if field.place[-1] == 0}
    seconds = [field for field in items if field.place[-1] == 1 and isinstance(field.place[-2], int)]
    return {field: [firsts[field.place[:-1]]] for field in seconds if field.place[:-1] in firsts}


def _oauth_codes(fields: list[Field]) -> list[Field]:
    """`code` is too common a name to be secret, so this returns it only beside OAuth's `grant_type` or `state`."""
    if any(field.name == "grant_type" or (field.name, field.codec) == ("state", "form") for field in fields):
        return [field for field in fields if field.name == "code" and len(field.value) >= 8]
    return []


def _private_parts_of_jwks(fields: list[Field]) -> list[Field]:
    """An object with `kty` is a JSON Web Key."""
    keys = {field.owner for field in fields if field.name == "kty"}
    return [field for field in fields if field.owner in keys and field.name in _PRIVATE_PARTS_OF_A_JWK]


def _refused_inputs(fields: list[Field]) -> dict[Field, list[str]]:
    """In a validation error, `"loc": ["body", "password"]` names the `input` beside it."""
    parts_of_paths = [field for field in fields if field.place[-2:-1] == ("loc",) and not field.value.isdigit()]
    last_parts = {field.place[:-2]: field.value[:_LONGEST_LABEL] for field in parts_of_paths}
    inputs = [field for field in fields if field.place[-1:] == ("input",) and field.place[:-1] in last_parts]
    return {field: [last_parts[field.place[:-1]]] for field in inputs}


class Role(Enum):
    """What the place of an opaque value says about it."""

    ID = auto()
    CREDENTIAL = auto()  # it stands where an id would, but the name is that of something that lets one in
    UNKNOWN = auto()


def role_of(field: Field, span: Span) -> Role:
    """Returns the role of an opaque span of a field, by the field's name or by the path segment before it."""
    built = _BUILT_FILE.match(field.value, span[0])  # an image elsewhere may be private, and its name the only lock
    if built and (not built[1] or "/assets/" in (field.parent or field).value):
        return Role.ID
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
