"""Finds what else a value is called, where its own key says as little as `value`.

That may be a label beside it, the key above it, or the company that it keeps. Every name counts, so a harmless label
cannot hide a secret key, nor the reverse.
"""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from samewire.bodies.layers import Leaf
from samewire.model.lazy import regex
from samewire.model.places import Place, name_of, words_of

_LABEL_WORDS = ("name", "key", "field", "path", "param", "property")
_CARRIER_WORDS = ("old", "new", "current", "first", "second", "confirm", "raw", "plain", "string")
_PRIVATE_PARTS_OF_A_JWK = ("d", "p", "q", "dp", "dq", "qi", "k")
_LONGEST_LABEL = 200
_BOUND_VARIABLE = regex(r"(?<![\w$])(\w++)\s*+[:=]\s*+\$(\w++)")

# For RE2. Without one of these, a text has no value that only its company makes secret.
HINTS = (r"(?:^|[?&#])code=", "grant_type", r"\bkty\b")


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


def other_names(leaves: list[Leaf], edition: int) -> dict[Leaf, list[str]]:
    """Returns the other names of the values of one layer."""
    values = [leaf for leaf in leaves if not leaf.key]
    own_names = {leaf.name for leaf in values}
    parts = {_read_key(name).part for name in own_names}
    names: dict[Leaf, list[str]] = {}
    if parts & {_Part.LABEL, _Part.CARRIER, _Part.TYPE}:
        names |= _Labels().names_of(values)
    if _Part.HEADERS in parts:
        names |= _names_in_header_pairs(values)
    if "code" in own_names:
        names |= {leaf: ["authorization_code"] for leaf in _oauth_codes(values)}
    if "kty" in own_names and edition >= 2:
        names |= {leaf: ["private_key"] for leaf in _private_parts_of_jwks(values)}
    if "loc" in own_names and edition >= 2:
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

    def names_of(self, leaves: list[Leaf]) -> dict[Leaf, list[str]]:
        names: defaultdict[Leaf, list[str]] = defaultdict(list)
        carried = []  # each value with its groups of labels, which later leaves may still add to
        for leaf in leaves:
            if self._latest and leaf.place in self._latest:  # <entry key="password">...</entry>
                names[leaf] += self._latest.pop(leaf.place).values()
            part, stem = _read_key(leaf.name)
            if part is _Part.LABEL or (part is _Part.TYPE and leaf.value.lower() == "password"):
                self._add_label(leaf, stem)
            elif part is _Part.CARRIER:
                names[leaf] += self._names_above(leaf, stem)
                carried.append((leaf, self._beside[leaf.owner, stem], self._beside[leaf.owner, ""]))
        for leaf, with_its_stem, without_a_stem in carried:
            names[leaf] += (with_its_stem or without_a_stem).values()
        return names

    def _add_label(self, leaf: Leaf, stem: str) -> None:
        own_key = words_of(leaf.name)
        if own_key in self._beside[leaf.owner, stem]:  # keys and values take turns, as in a plist
            self._beside[leaf.owner, stem] = {}
        group = self._beside[leaf.owner, stem]
        group[own_key] = leaf.value[:_LONGEST_LABEL]
        self._latest[leaf.place[:-1]] = group

    def _names_above(self, leaf: Leaf, stem: str) -> list[str]:
        holder = _without_carriers(leaf.place)
        names = [stem or name_of(holder)]
        if len(leaf.place) - len(holder) > 1:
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


def _names_in_header_pairs(leaves: list[Leaf]) -> dict[Leaf, list[str]]:
    """In `"headers": [["X-Api-Key", ...]]`, the first of a pair names the second."""
    items = [leaf for leaf in leaves if _read_key(leaf.name).part is _Part.HEADERS and len(leaf.place) > 2]
    firsts = {leaf.place[:-1]: leaf.value[:_LONGEST_LABEL] for leaf in items if leaf.place[-1] == 0}
    seconds = [leaf for leaf in items if leaf.place[-1] == 1 and isinstance(leaf.place[-2], int)]
    return {leaf: [firsts[leaf.place[:-1]]] for leaf in seconds if leaf.place[:-1] in firsts}


def _oauth_codes(leaves: list[Leaf]) -> list[Leaf]:
    """`code` is too common a name to be secret, except in the company that it keeps in OAuth."""
    if any(leaf.name == "grant_type" or (leaf.name, leaf.codec) == ("state", "form") for leaf in leaves):
        return [leaf for leaf in leaves if leaf.name == "code" and len(leaf.value) >= 8]
    return []


def _private_parts_of_jwks(leaves: list[Leaf]) -> list[Leaf]:
    """An object with `kty` is a JSON Web Key."""
    keys = {leaf.owner for leaf in leaves if leaf.name == "kty"}
    return [leaf for leaf in leaves if leaf.owner in keys and leaf.name in _PRIVATE_PARTS_OF_A_JWK]


def _refused_inputs(leaves: list[Leaf]) -> dict[Leaf, list[str]]:
    """In a validation error, `"loc": ["body", "password"]` names the `input` beside it."""
    parts_of_paths = [leaf for leaf in leaves if leaf.place[-2:-1] == ("loc",) and not leaf.value.isdigit()]
    last_parts = {leaf.place[:-2]: leaf.value[:_LONGEST_LABEL] for leaf in parts_of_paths}
    inputs = [leaf for leaf in leaves if leaf.place[-1:] == ("input",) and leaf.place[:-1] in last_parts]
    return {leaf: [last_parts[leaf.place[:-1]]] for leaf in inputs}
