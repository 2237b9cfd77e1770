"""What else a value is called, where its own key says as little as `value`: the label beside it, or the key above it.

Every name counts, so a harmless label cannot hide a secret key, nor the reverse.
"""

from collections.abc import Iterator
from functools import lru_cache

from samewire.bodies.layers import Leaf
from samewire.model.places import Place, name_of, words_of

_LABELS = ("name", "key", "field")
_CARRIERS = ("old", "new", "current", "first", "second", "confirm", "raw", "plain", "string")


@lru_cache(maxsize=8192)
def _role(name: str) -> tuple[str, str]:
    """And the words before the last, which pair `Tag.1.Key` with `Tag.1.Value`."""
    last = words_of(name).rpartition("_")[2]
    stem = name[: max(name.lower().rfind(last), 0)].lstrip("@")
    if last in _LABELS:
        return "label", stem
    if last in ("value", "values") or (last in _CARRIERS and not stem):
        return "value", stem
    return "pair" if last == "headers" else last if last in ("type", "code") and not stem else "", stem


def other_names(leaves: list[Leaf]) -> dict[Leaf, list[str]]:
    """For the values of one layer."""
    names: dict[Leaf, list[str]] = {}
    labels: dict[tuple[int, str], list[str]] = {}  # by owner and stem
    latest: dict[Place, list[str]] = {}  # by the owner's place: what is nested deeper has another owner
    waiting: dict[str, list[tuple[Leaf, str]]] = {"value": [], "code": [], "pair": []}
    for leaf in leaves:
        if leaf.key:
            continue
        if latest and leaf.place in latest:  # <entry key="password">...</entry>
            names[leaf] = list(latest.pop(leaf.place))
        role, stem = _role(leaf.name)
        if role == "label" or (role == "type" and leaf.value.lower() == "password"):
            latest[leaf.place[:-1]] = beside = labels.setdefault((leaf.owner, stem), [])
            beside += [leaf.value[:200]] * (len(beside) < 4)
        elif role in waiting:
            waiting[role].append((leaf, stem))
            if role == "value":
                holder = _holder(leaf.place)
                nested = latest.get(holder, []) if len(leaf.place) - len(holder) > 1 else []
                names.setdefault(leaf, []).extend([stem or name_of(holder), *nested])
    for leaf, stem in waiting["value"]:
        names[leaf] += labels.get((leaf.owner, stem)) or labels.get((leaf.owner, ""), [])
    firsts = {leaf.place[:-1]: leaf.value[:200] for leaf, _ in waiting["pair"] if leaf.place[-1] == 0}
    for leaf, _ in waiting["pair"]:  # "headers": [["X-Api-Key", ...]]
        if leaf.place[-1] == 1 and isinstance(leaf.place[-2], int) and leaf.place[:-1] in firsts:
            names[leaf] = [firsts[leaf.place[:-1]]]
    return names | {leaf: ["authorization_code"] for leaf in _granted([leaf for leaf, _ in waiting["code"]], leaves)}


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
