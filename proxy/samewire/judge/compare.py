"""Compares two trees. Everything must be equal unless a binding, the clock or a rule explains it.

Values are visited before their rule is asked, so that bindings are learned under `ignore` too, and a rule gets credit
only for what nothing else explains. Equal values are passed over unless `thorough`.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any

from samewire.bodies.layers import MAX_LAYERS, open_tree
from samewire.bodies.markup import Page
from samewire.bodies.values import ABSENT, MAX_DEPTH, ORDER, Repeated, Tree, type_of
from samewire.judge import align, passages
from samewire.judge.bindings import IDENTITY, identity
from samewire.judge.kinds import kind_at
from samewire.judge.mismatch import Mismatch
from samewire.judge.prints import Prints, item_name, likeness
from samewire.judge.scalars import Context, Memory, Scalars
from samewire.model.places import BODY, Nth, Place
from samewire.model.shapes import ID
from samewire.model.tags import TAG, parse_tag
from samewire.protocols import rpc_id
from samewire.rules import Rule, Scope


class Comparison:
    def __init__(self, memory: Memory, scope: Scope, context: Context, thorough: bool) -> None:
        self.bindings = memory.bindings
        self.thorough = thorough or memory.carries
        self.prints = Prints(memory, self.rule_at, context.topic)
        self.on_id: Callable[[Place, bool], None] | None = None  # told whether each new id was equal
        self._memory, self._scope, self._context = memory, scope, context
        self._scalars = Scalars(memory, context)
        self._exact: Rule | None = None  # the `exact` rule of the value that we are in
        self._layers = 0
        self._bodies = self._media_types = ("", "")
        self._trees: list[Tree] = []

    def bodies(self, old: str, new: str, media_types: tuple[str, str]) -> list[Mismatch]:
        self._bodies, self._media_types, self._trees = (old, new), media_types, []
        self._scalars.begin(old, new)
        try:
            return self.values(BODY, old, new)
        except RecursionError:
            return [] if old == new else [Mismatch(BODY, "changed", old, new)]

    def rule_at(self, place: Place) -> Rule | None:
        return self._scope.at(place, self._plain_trees)

    def _plain_trees(self) -> list[Tree]:
        if not self._trees:
            pairs = zip(self._bodies, self._media_types, strict=True)
            self._trees = [_plain(open_tree(body, media_type)[1], 0) for body, media_type in pairs]
        return self._trees

    def values(self, place: Place, old: Tree, new: Tree) -> list[Mismatch]:
        if not self.thorough and old == new:
            return []
        rule = self.rule_at(place)
        if rule is None:
            return self._unruled(place, old, new, None)
        outer, self._exact = self._exact, rule if rule.verb("exact") else None
        found = self._unruled(place, old, new, rule)
        if found and rule.verb("mask") and isinstance(old, str) and isinstance(new, str):
            masked = self._unruled(place, rule.masked(old), rule.masked(new), rule)
            if len(masked) < len(found):
                found = masked
                self.bindings.credit(rule)
        self._exact = outer
        if found and rule.forgives(old, new):
            if isinstance(old, str) and isinstance(new, str):
                self._scalars.forgiven(old, new)
            self.bindings.credit(rule)
            return [each for each in found if each.rule and each.rule.verb("exact") and each.rule.rank > rule.rank]
        return [each if each.rule else each._replace(rule=rule) for each in found]

    def part(self, place: Place, old: Tree, new: Tree) -> list[Mismatch]:
        """A passage or a message that the other side has not, or has otherwise."""
        rule = self.rule_at(place)
        if rule and rule.forgives(old, new):
            self.bindings.credit(rule)
            return []
        return [
            Mismatch(
                place, "added" if old is ABSENT else "removed" if new is ABSENT else "changed", old, new, True, rule
            )
        ]

    def _unruled(self, place: Place, old: Tree, new: Tree, rule: Rule | None) -> list[Mismatch]:
        kind = type(old)
        if kind is not type(new):
            if old is ABSENT or new is ABSENT:
                return [Mismatch(place, "added" if old is ABSENT else "removed", old, new, isinstance(place[-1], int))]
            if Repeated not in (kind, type(new)):
                return [Mismatch(place, "type", old, new)]
            old, new = (each if isinstance(each, Repeated) else Repeated([each]) for each in (old, new))
            kind = Repeated
        if kind is str:
            return self._strings(place, old, new, rule)
        if kind is bytes:
            if self.scalar(place, old.decode(), new.decode(), number=True) or (old != new and _same_number(old, new)):
                return []
        elif len(place) <= MAX_DEPTH and kind is dict:
            return self._objects(place, old, new)
        elif len(place) <= MAX_DEPTH and kind in (list, Repeated):
            return self._lists(place, old, new, rule)
        elif old == new:
            return []
        return [Mismatch(place, "changed", old, new)]

    def scalar(self, place: Place, old: str, new: str, number: bool = False) -> bool:
        if self._exact:
            return _literally(old, new)
        carry = self._scope.carry_at(place, request=False) if self._memory.carries else None
        if self.on_id and ID.fullmatch(old) and (old in self.bindings.owed or old not in self.bindings.forward):
            self.on_id(place, old == new)
        same = self._scalars.same(place, old, new, carry.verb("carry") if carry else None, number)
        if same and carry and (old != new or self._memory.survey.used_after(old, self._context.exchange)):
            self.bindings.credit(carry)
        return same

    def _strings(self, place: Place, old: str, new: str, rule: Rule | None) -> list[Mismatch]:
        if (
            place[0] == "body"
            and self._layers < MAX_LAYERS
            and (len(old) > 36 or place == BODY or "{" in old or "[" in old)
        ):
            types = self._media_types if place == BODY and not self._layers else ("", "")
            (format_, ours), (other, theirs) = open_tree(old, types[0]), open_tree(new, types[1])
            if format_ == other != "text":
                self._layers += 1
                found = self._layer(place, ours, theirs, rule)
                self._layers -= 1
                return found
        if self.scalar(place, old, new):
            return []
        if rule and rule.verb("any order"):
            separator = "\n" if "\n" in old.strip() else ","
            ours, theirs = ([word.strip() for word in text.split(separator)] for text in (old, new))
            if not self._lists(place, ours, theirs, rule):
                return []
        if "\n" in old.strip() and "\n" in new.strip() and "\0" not in old:
            return passages.lines(self, place, old, new)
        return [Mismatch(place, "changed", old, new)]

    def _layer(self, place: Place, old: Tree, new: Tree, rule: Rule | None) -> list[Mismatch]:
        if isinstance(old, Page):
            return passages.pages(self, place, old, new)
        if isinstance(old, list) and isinstance(new, list) and old and rpc_id(old[0], answer=True):
            order = {rpc_id(answer, answer=True): index for index, answer in enumerate(old)}
            new = sorted(new, key=lambda answer: order.get(rpc_id(answer, answer=True), len(order)))  # a batch
        found = self._unruled(place, old, new, rule) if self.thorough or old != new else []
        if found and rule and rule.forgives(old, new):
            self.bindings.credit(rule)
            return []
        return found

    def _objects(self, place: Place, old: dict[str, Tree], new: dict[str, Tree]) -> list[Mismatch]:
        found: list[Mismatch] = []
        thorough, renamed, rekeyed = self.thorough, {}, old.keys() != new.keys()
        if rekeyed or self._memory.carries:
            renamed = self._renamed(place, old, new)
        for key, value in old.items():
            other = new.get(renamed.get(key, key), ABSENT) if renamed else new.get(key, ABSENT)
            if (thorough or value != other) and key != ORDER:
                if key == "id" and "jsonrpc" in old and value == other:
                    continue  # the client's own count, whatever `carry` says of ids
                found += self.values((*place, "*" if len(key) > 25 and IDENTITY.search(key) else key), value, other)
        if rekeyed or renamed:
            taken = {renamed.get(key, key) for key in old}
            for key in new:
                if key not in taken and key != ORDER:
                    found += self.values((*place, "*" if IDENTITY.search(key) else key), ABSENT, new[key])
        ours, theirs = old.get(ORDER), new.get(ORDER)
        if ours != theirs:
            if isinstance(ours, tuple) and isinstance(theirs, tuple):
                found += self._element_order(place, ours, theirs)
            elif not isinstance(ours, tuple) and not isinstance(theirs, tuple):  # JSON that has a key of that name
                found += self.values((*place, ORDER), old.get(ORDER, ABSENT), new.get(ORDER, ABSENT))
        return found

    def _element_order(self, place: Place, old: tuple[str, ...], new: tuple[str, ...]) -> list[Mismatch]:
        changed = (Counter(old) - Counter(new)) | (Counter(new) - Counter(old))  # reported as added or removed
        if [name for name in old if name not in changed] == [name for name in new if name not in changed]:
            return []
        rule = self.rule_at(place)
        if rule and rule.verb("any order"):
            self.bindings.credit(rule)
            return []
        return [Mismatch(place, "order", list(old), list(new))]

    def _renamed(self, place: Place, old: dict[str, Tree], new: dict[str, Tree]) -> dict[str, str]:
        """Keys are places too: recorded key -> live key, where one is an id or a time."""
        if self._exact:
            return {}
        renamed = {}
        if self._memory.carries:
            kind = kind_at((*place, "id"), self._context.topic)
            renamed = {key: live for key in old if (live := self._memory.kinds.live(kind, key))}
        ours = [key for key in old if key not in new and key not in renamed]
        theirs = [key for key in new if key not in old]
        if not ours or not theirs:
            return renamed
        keys = [self.prints.text(key, True) for key in ours], [self.prints.text(key, False) for key in theirs]

        def fits(a: int, b: int) -> bool:
            return not self.tried(lambda: self.values((*place, "*"), old[ours[a]], new[theirs[b]]))

        for a, b in align.in_any_order(*keys, None, fits):
            if a is not None and b is not None and self._scalars.same((*place, "*"), ours[a], theirs[b]):
                renamed[ours[a]] = theirs[b]
        return renamed

    def tried(self, compare: Callable[[], list[Mismatch]]) -> list[Mismatch]:
        """What a comparison would find, without anything being learned from it."""
        mark = self.bindings.mark()
        found = compare()
        self.bindings.undo(mark)
        return found

    def _lists(self, place: Place, old: list[Tree], new: list[Tree], rule: Rule | None) -> list[Mismatch]:
        """By position if that finds nothing; else aligned; and in any order if a rule says so or it explains more."""
        index = Nth if isinstance(old, Repeated) else int
        any_order = rule.verb("any order") if rule else None
        mark = self.bindings.mark()

        def compared(pairs: list[align.Pair]) -> list[Mismatch]:
            found = []
            for a, b in pairs:
                ours, theirs = ABSENT if a is None else old[a], ABSENT if b is None else new[b]
                if here := self.values((*place, index(a if a is not None else b or 0)), ours, theirs):
                    name = item_name(ours) or item_name(theirs)
                    found += [each._replace(item=name or each.item) for each in here]
            return found

        def fits(a: int, b: int) -> bool:
            return not any_order or not self.tried(lambda: compared([(a, b)]))

        by_position: list[align.Pair] = [(at, at) for at in range(len(old))] if len(old) == len(new) else []
        found = compared(by_position)
        if len(old) == len(new) and (not found or len(old) == 1):
            return found
        learned = self.bindings.undo(mark)
        key = any_order.argument if any_order else ""
        ours, theirs = (
            self._keys(place, items, index, key, recorded) for items, recorded in ((old, True), (new, False))
        )
        alike = cache(lambda a, b: likeness(ours[a], theirs[b]))
        ordered, shuffled = align.in_order(ours, theirs, alike), []
        if any_order or (len(old) > 1 and len(new) > 1):
            shuffled = align.in_any_order(ours, theirs, None if key else alike, fits)

        def aligned(pairs: list[align.Pair]) -> list[Mismatch]:
            """Comparing the same pairs again would double the work with each list that they are nested in."""
            if set(pairs) != set(by_position):
                return compared(pairs)
            self.bindings.redo(learned)
            return found

        if not align.reordered(shuffled):
            return aligned(shuffled if any_order else ordered)
        if any_order:
            self.bindings.credit(rule)
            return compared(shuffled)
        if len(self.tried(lambda: compared(shuffled))) < len(self.tried(lambda: aligned(ordered))):
            return [Mismatch(place, "order", old, new), *compared(shuffled)]
        return aligned(ordered)

    def _keys(self, place: Place, items: list[Tree], index: type[int], key: str, recorded: bool) -> list[Hashable]:
        if key:
            members = (item.get(key) if isinstance(item, dict) else item for item in items)
            return [self.prints.of((*place, 0, key), member, recorded) for member in members]
        return [self.prints.of((*place, index(at)), item, recorded) for at, item in enumerate(items)]


def _same_number(old: bytes, new: bytes) -> bool:
    try:
        return Decimal(old.decode()) == Decimal(new.decode())
    except InvalidOperation:  # an exponent past what Decimal holds
        return False


def _literally(old: str, new: str) -> bool:
    """A tag's id stands for the value. Its other parts depend on what the vault knew."""

    def bare(text: str) -> str:
        return TAG.sub(lambda found: f"<{identity(found[0])} {parse_tag(found[0]).piece}>", text)

    return old == new or bare(old) == bare(new)


def _plain(tree: Tree, depth: int) -> Any:
    """As the JSONPath library wants it, with nested layers opened."""
    if isinstance(tree, str) and depth:
        opened = open_tree(tree)[1]
        return tree if isinstance(opened, str | Page) or depth > MAX_DEPTH else _plain(opened, depth + 1)
    if type_of(tree) == "number":
        return int(tree) if len(tree) < 4000 and tree.lstrip(b"-").isdigit() else float(tree)
    if isinstance(tree, dict):
        return {key: _plain(value, depth + 1) for key, value in tree.items() if key != ORDER}
    return [_plain(item, depth + 1) for item in tree] if isinstance(tree, list) and not isinstance(tree, Page) else tree
