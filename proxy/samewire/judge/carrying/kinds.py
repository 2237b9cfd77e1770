"""The kinds of small ids, such as an order's 7, which bind only by a `carry` rule.

A 7 is an order's id only where an order's id stands: after `orders/` in a path, in a field named for an order, or where
a rule says so. Each kind has its own bindings. A kind goes by the name that its rule gives it, and by the collection
under which the rule stands: `POST /people` with `carry as person` covers `/people/7` and `person_id`.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from samewire.events import Event
from samewire.judge.carrying.bindings import IdBindings
from samewire.model.lazy import regex
from samewire.model.literals import holds
from samewire.model.places import Place, words_of
from samewire.rules import Rule, Rules

# Keys that wrap a thing without saying what it is.
_ENVELOPES = (
    "body query data result item value object node edge text content variable argument param entry row element filter "
    "where record hit doc list payload response resource"
)
_ID_WORDS = frozenset(("id", "ids", "pk", "pks", "number", "numbers", "exact", "in"))  # as in `groups__id__in`
_NUMBER_IN_TEXT = regex(
    r"(?<![\w-])(?:(?P<noun>[A-Za-z][\w-]{0,60}+)(?:/|\(\s*(?:id|pk): *\"?| #| (?:with )?(?:id|ID) [\"'“]?)"
    r"|(?P<field>[A-Za-z]\w{0,60}+)(?P<sign>: *\"?|=))(?P<number>\d{1,18})(?![\w-]|\.\d)"
)


def stem(word: str) -> str:
    """Returns what a word has in common with its plural: `movi` for `movie` and `movies`. It need not be a word."""
    return re.sub(r"(?<=..)(?:[se]+|y)\Z", lambda ending: "i" if ending[0] == "y" else "", word.removesuffix("s"))


_ENVELOPE_STEMS = frozenset(map(stem, _ENVELOPES.split()))


@lru_cache(maxsize=4096)
def _read(name: str) -> tuple[tuple[str, ...], bool]:
    """Returns the stems of what a name is about, and whether it says that it is an id, as `parentOrderIds` does."""
    words = [word for word in words_of(name).split("_") if word]
    says_id = False
    while words and words[-1] in _ID_WORDS:
        words.pop()
        says_id = True
    return tuple(map(stem, words)), says_id


def _as_kind(name: str) -> str:
    """Gives `lineItems` and `line_item_id` one spelling, which is `lin_item`."""
    return "_".join(_read(name)[0])


def _is_plural(name: str) -> bool:
    return name.lower().endswith("s") and not name.lower().endswith(("ss", "tus"))


class Kinds:
    def __init__(self, rules: Rules, collections: Iterable[str]) -> None:
        self._rules = [rule for rule in rules.all if rule.verb("carry")]
        named = {kind_named_by(rule) for rule in self._rules} - {""}
        self._aliases = _aliases(self._rules, named)
        own_collections = (_collection_of(rule) for rule in self._rules)
        self._known = {*named, *map(_as_kind, collections), *own_collections} - {""}
        self.at = lru_cache(maxsize=4096)(self._at)

    def __bool__(self) -> bool:
        return bool(self._rules)

    def under_rule(self, rule: Rule, place: Place, label: str) -> str:
        return kind_named_by(rule) or self.at(place, label)

    def _at(self, place: Place, label: str) -> str:
        """Returns the kind of id that a field is named for. A bare `id` is its parent's, or else the step's."""
        names = [key for key in place[1:] if isinstance(key, str) and key not in ("#segment", "#text", "*")]
        if not names:
            return ""
        stems, says_id = _read(names[-1])
        if stems or not says_id:
            return self.of_name(names[-1])
        for parent in reversed(names[:-1]):
            kind = self._by_ending(_read(parent)[0])
            if kind and kind not in _ENVELOPE_STEMS:
                return kind
        return self._of_step(label)

    def of_name(self, name: str) -> str:
        """Returns the kind that a name stands for: an order for `order` and `parent_order_id`, but not `sort_order`."""
        stems, says_id = _read(name)
        return self._by_ending(stems) if says_id else self._aliased("_".join(stems))

    def _by_ending(self, stems: tuple[str, ...]) -> str:
        """Returns the longest ending that is a known kind, or else the last word."""
        endings = ["_".join(stems[start:]) for start in range(len(stems))]
        known = [ending for ending in endings if ending in self._known]
        return self._aliased((known or endings[-1:] or [""])[0])

    def _aliased(self, kind: str) -> str:
        return self._aliases.get(kind, kind)

    def _of_step(self, label: str) -> str:
        """Returns what a step is about: orders, for `GET /orders/{id}` or a tool `create_order`."""
        path = re.sub(r"\.(?:json|xml)\Z", "", label.rpartition(" ")[2])
        segments = path.split("/")
        names = [segment for segment in segments if segment and segment != "{id}" and not segment.isdigit()]
        after_an_id = label.startswith("POST ") and segments[-2:-1] == ["{id}"] and segments[-1] != "{id}"
        if after_an_id and not path.endswith("s"):  # an action: `POST /orders/{id}/cancel` answers with the order
            names = names[:-1]
        return self._by_ending(_read(names[-1])[0]) if names else ""

    def is_count(self, place: Place) -> bool:
        """Says whether a JSON number at this place is a count, as in `"orders": 7`, and no id, as in `"order": 7`."""
        name = place[-1]
        if place[0] != "body" or not isinstance(name, str) or _read(name)[1]:
            return False
        return _is_plural(name) or _as_kind(name) in self._aliases

    def in_text(self, text: str) -> Iterator[tuple[tuple[int, int], str]]:
        """Yields the span and kind of each number that its context names: `/orders/7`, `order #7`, `order(id: 7)`."""
        for found in _NUMBER_IN_TEXT.finditer(text):
            if found["noun"] and text[found.end("noun")] == "/":
                yield found.span("number"), self.of_name(found["noun"])
            elif found["noun"]:  # such as `removeOrder(id: 7)`
                yield found.span("number"), self._by_ending(_read(found["noun"])[0])
            elif found["sign"] == "=" or _read(found["field"])[1] or not _is_plural(found["field"]):  # not `Orders: 7`
                yield found.span("number"), self.of_name(found["field"])

    def before_number(self, text: str) -> set[str]:
        """Returns the kinds that the last few words of a text may name, as in `No Order with 'id'=`."""
        words = words_of(text).split("_")[-6:]
        ends = range(max(len(words) - 2, 1), len(words) + 1)
        return {self._by_ending(tuple(map(stem, words[:end]))) for end in ends if not _is_plural(words[end - 1])}

    def with_live_ids(self, ids: IdBindings, text: str) -> str:
        """Returns a recorded text with the live value of each small id: `/orders/7` as `/orders/12`."""
        pieces, position = [], 0
        for (start, end), kind in self.in_text(text) if self else ():
            pieces += [text[position:start], ids.live_small_id(kind, text[start:end]) or text[start:end]]
            position = end
        return "".join([*pieces, text[position:]])

    def may_be_in_body(self, event: Event) -> bool:
        """Says quickly, and errs towards yes, whether a `carry` rule selects a value in the body of an answer."""
        selectors = [rule.where for rule in self._rules if rule.where and not rule.where.request]
        keys = [selector.last_key or "" for selector in selectors if selector.part in ("body", "name")]
        if not keys:
            return False
        body = event.body.lower()
        return any(not key.isidentifier() or holds(body, key) for key in keys)


def kind_named_by(rule: Rule) -> str:
    """Returns the kind in `carry as KIND`, or nothing for a plain `carry`."""
    verb = rule.verb("carry")
    argument = verb.argument if verb else ""
    return _as_kind(argument) or argument.lower()


def _collection_of(rule: Rule) -> str:
    """Returns the last segment of the rule's heading, if the rule is for the id of what that collection holds."""
    selector, segments = rule.where, [segment for segment in rule.covers.segments if segment]
    if selector is None or selector.request or not segments or not segments[-1][-1].isalpha():
        return ""
    parents = [segment.key for segment in selector.segments[:-1] if isinstance(segment.key, str)]
    is_own_id = selector.last_key in ("id", "pk", "location") and _ENVELOPE_STEMS.issuperset(map(_as_kind, parents))
    return _as_kind(segments[-1]) if is_own_id else ""


def _aliases(rules: list[Rule], named: set[str]) -> dict[str, str]:
    """Maps each collection to the kind that its rules name, if they name only one."""
    kinds: dict[str, set[str]] = {}
    for rule in rules:
        collection = _collection_of(rule)
        if collection and collection not in named:
            kinds.setdefault(collection, set()).add(kind_named_by(rule) or collection)
    return {collection: each.pop() for collection, each in kinds.items() if len(each) == 1 and collection not in each}
