"""What else a value is called, where its own key says as little as `value`: the label beside it, or the key above it.

Every name counts, so a harmless label cannot hide a secret key, nor the reverse.
"""

from collections.abc import Iterator
from functools import lru_cache

from samewire.bodies.layers import Leaf
from samewire.model.places import Place, name_of, words_of

_LABELS = ("name", "key", "field", "path", "param", "property")
_CARRIERS = ("old", "new", "current", "first", "second", "confirm", "raw", "plain", "string")


@lru_cache(maxsize=8192)
def _role(name: str) -> tuple[str, str]:
    """What part a key plays. And the words before the last, which pair `Tag.1.Key` with `Tag.1.Value`."""
    last = words_of(name).rpartition("_")[2]
    stem = name[: max(name.lower().rfind(last), 0)].lstrip("@")
    if last in _LABELS:
        return "label", stem
    if last in ("value", "values") or (last in _CARRIERS and not stem):
        return "value", stem
    return last if last == "headers" or (last in ("type", "code") and not stem) else "", stem


def is_carrier(name: str) -> bool:
    return _role(name)[0] == "value"


def other_names(leaves: list[Leaf]) -> dict[Leaf, list[str]]:
    """For the values of one layer."""
    names: dict[Leaf, list[str]] = {}
    labels: dict[tuple[int, str], dict[str, str]] = {}  # by owner and stem
    latest: dict[Place, dict[str, str]] = {}  # by the owner's place: what is nested deeper has another owner
    values: list[tuple[Leaf, dict[str, str], dict[str, str]]] = []  # with labels, which may still follow
    others: dict[str, list[Leaf]] = {"code": [], "headers": []}
    for leaf in leaves:
        if leaf.key:
            continue
        if latest and leaf.place in latest:  # <entry key="password">...</entry>
            names[leaf] = list(latest.pop(leaf.place).values())
        role, stem = _role(leaf.name)
        if role == "label" or (role == "type" and leaf.value.lower() == "password"):
            beside = labels.setdefault((leaf.owner, stem), {})
            if (kind := words_of(leaf.name)) in beside:  # keys and values take turns, as in a plist
                beside = labels[leaf.owner, stem] = {}
            beside[kind], latest[leaf.place[:-1]] = leaf.value[:200], beside
        elif role == "value":
            holder = _holder(leaf.place)
            nested = latest.get(holder, {}) if len(leaf.place) - len(holder) > 1 else {}
            names.setdefault(leaf, []).extend([stem or name_of(holder), *nested.values()])
            values.append((leaf, labels.setdefault((leaf.owner, stem), {}), labels.setdefault((leaf.owner, ""), {})))
        elif role in others:
            others[role].append(leaf)
    for leaf, own, common in values:
        names[leaf] += (own or common).values()
    firsts = {leaf.place[:-1]: leaf.value[:200] for leaf in others["headers"] if leaf.place[-1] == 0}
    for leaf in others["headers"]:  # [["X-Api-Key", ...]]
        if leaf.place[-1] == 1 and isinstance(leaf.place[-2], int) and leaf.place[:-1] in firsts:
            names[leaf] = [firsts[leaf.place[:-1]]]
    return names | {leaf: ["authorization_code"] for leaf in _granted(others["code"], leaves)}


def _holder(place: Place) -> Place:
    """What is left without the keys that only carry a value."""
    length = len(place)
    for index in range(len(place) - 1, 0, -1):
        if isinstance(key := place[index], str):
            if _role(key)[0] != "value":
                break
            length = index
    return place[:length]


def _granted(codes: list[Leaf], leaves: list[Leaf]) -> Iterator[Leaf]:
    """`code` is too common a name to be secret, except in the company that it keeps in OAuth."""
    if codes and any(leaf.name == "grant_type" or (leaf.name, leaf.codec) == ("state", "form") for leaf in leaves):
        yield from (leaf for leaf in codes if leaf.name == "code" and len(leaf.value) >= 8)
