"""Walks two trees side by side, and applies the rule at each place.

A value is compared before its rule is asked. So bindings are learned under `ignore` too, and a rule gets credit only
for what nothing else explains.
"""

from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from samewire.bodies.document import PLAIN_TEXT, Document
from samewire.bodies.layers import MAX_LAYERS
from samewire.bodies.pages import Page
from samewire.bodies.values import ABSENT, MAX_DEPTH, Repeated, Tree
from samewire.judge.carrying.bindings import Proposal
from samewire.judge.comparison import claims, lists, objects, passages, pins, scalars, shortcut
from samewire.judge.comparison.context import Context, Position
from samewire.judge.comparison.mismatch import Mismatch
from samewire.judge.explanation import Explanation
from samewire.model.places import BODY, Place
from samewire.model.results import Change
from samewire.protocols import answer_id
from samewire.rules import Rule

_LONGEST_PLAIN_STRING = 36  # a string no longer than a UUID is opened only if it has a bracket


@dataclass(slots=True)
class Comparer:
    """Compares values in the events of one context. All that it learns goes into its own proposal."""

    context: Context
    bindings: Proposal
    visits_equal: bool = False  # equal values are compared too, since one may be stale or may have to be bound
    exact: bool = False  # we are within a value that has the rule `exact`
    layers: int = 0  # how many documents we are within
    probing: bool = False  # it matters only whether there is a mismatch, so the first one ends the walk

    def attempt(self, *, probing: bool = False) -> "Comparer":
        """Returns a comparer with a proposal of its own, for a pairing that may not be the one taken."""
        return Comparer(self.context, self.bindings.propose(), self.visits_equal, self.exact, self.layers, probing)

    def fits(self, place: Place, old: Tree, new: Tree) -> bool:
        """Says whether two values would match, and learns nothing from them."""
        return not self.attempt(probing=True).values(place, old, new)

    def credit(self, rule: Rule, place: Place, old: Tree, new: Tree) -> None:
        self.bindings.explanations.append(Explanation(rule, place, old, new))

    def bodies(self) -> list[Mismatch]:
        old, new = self.context.old.body, self.context.new.body
        if old != new and shortcut.passes_unparsed(self):
            return []
        try:
            return self.values(BODY, old, new)
        except RecursionError:
            return [] if old == new else [Mismatch(BODY, "changed", old, new)]

    def values(self, place: Place, old: Tree, new: Tree) -> list[Mismatch]:
        """Returns the mismatches between two values, either of which may be ABSENT."""
        if not self.visits_equal and old == new:
            return []
        rule = self.context.rule_at(place)
        if rule is None:
            return self._by_type(place, old, new, None)
        # What a rule may forgive has to be walked to its end, for the bindings in it.
        inside = Comparer(self.context, self.bindings, self.visits_equal, bool(rule.verb("exact")), self.layers)
        found = inside._by_type(place, old, new, rule)
        held = pins.held_against(rule, found, self.context) if found else []
        if found and rule.verb("mask") and isinstance(old, str) and isinstance(new, str) and not held:
            masked = inside._by_type(place, rule.masked(old), rule.masked(new), rule)
            if len(masked) < len(found):
                found = masked
                self.credit(rule, place, old, new)
        if found and rule.forgives(old, new):
            scalars.bind_forgiven(self.bindings, old, new)
            self.credit(rule, place, old, new)
            return held
        return [each if each.rule else each._replace(rule=rule) for each in found]

    def forgivable(self, place: Place, old: Tree, new: Tree, change: Change = "changed") -> list[Mismatch]:
        """Reports two values that are known to differ, unless the rule at their place forgives that."""
        rule = self.context.rule_at(place)
        found = [Mismatch(place, change, old, new, rule=rule)]
        if rule and rule.forgives(old, new):
            self.credit(rule, place, old, new)
            return pins.held_against(rule, found, self.context)
        return found

    def part(self, place: Place, old: Tree, new: Tree) -> list[Mismatch]:
        """Does the same for a passage or a message, which is only a part of what is at the place."""
        return [each._replace(part=True) for each in self.forgivable(place, old, new, _change(old, new))]

    def scalar(self, place: Place, old: str, new: str, *, number: bool = False) -> bool:
        """Says whether two strings, or two numbers as they are written, mean the same."""
        if self.exact:
            return scalars.are_literally_equal(old, new)
        return scalars.are_same(Position(self.context, self.bindings, place), old, new, number=number)

    def _by_type(self, place: Place, old: Tree, new: Tree, rule: Rule | None) -> list[Mismatch]:
        if type(old) is not type(new):
            return self._of_two_types(place, old, new, rule)
        if isinstance(old, str):
            return self._strings(place, old, new, rule)
        if isinstance(old, dict) and len(place) <= MAX_DEPTH:
            return objects.compare_objects(self, place, old, new)
        if isinstance(old, list) and len(place) <= MAX_DEPTH:
            if rule and rule.inferred and pins.holds_a_position(place, old, self.context):
                rule = None  # its `any order` would let another item stand there
            return lists.compare_lists(self, place, old, new, rule)
        same = self._numbers(place, old, new) if isinstance(old, bytes) else old == new
        return [] if same else [Mismatch(place, "changed", old, new)]

    def _of_two_types(self, place: Place, old: Tree, new: Tree, rule: Rule | None) -> list[Mismatch]:
        if old is ABSENT or new is ABSENT:
            return [Mismatch(place, _change(old, new), old, new, part=isinstance(place[-1], int))]
        if isinstance(old, Repeated):  # an element that stands once on one side, and more often on the other
            return self._by_type(place, old, Repeated([new]), rule)
        if isinstance(new, Repeated):
            return self._by_type(place, Repeated([old]), new, rule)
        return [Mismatch(place, "type", old, new)]

    def _numbers(self, place: Place, old: bytes, new: bytes) -> bool:
        if self.scalar(place, old.decode(), new.decode(), number=True):
            return True
        try:  # equal numbers that were refused above are stale ids
            return old != new and Decimal(old.decode()) == Decimal(new.decode())
        except InvalidOperation:  # an exponent past what Decimal holds
            return False

    def _strings(self, place: Place, old: str, new: str, rule: Rule | None) -> list[Mismatch]:
        if documents := self._documents_in(place, old, new):
            inside = Comparer(self.context, self.bindings, self.visits_equal, self.exact, self.layers + 1, self.probing)
            return inside._documents(place, *documents, rule)
        found = self._texts(place, old, new, rule)
        if self.context.old.claims:
            found += claims.compare_claims(self, place, old, new)
        return found

    def _texts(self, place: Place, old: str, new: str, rule: Rule | None) -> list[Mismatch]:
        if self.scalar(place, old, new):
            return []
        if rule and rule.verb("any order"):  # the items of a text are its lines, or else what commas separate
            separator = "\n" if "\n" in old.strip() else ","
            recorded, live = ([item.strip() for item in text.split(separator)] for text in (old, new))
            if not lists.compare_lists(self, place, recorded, live, rule):
                return []
        if "\n" in old.strip() and "\n" in new.strip() and "\0" not in old:
            return passages.compare_lines(self, place, old, new)
        return [Mismatch(place, "changed", old, new)]

    def _documents_in(self, place: Place, old: str, new: str) -> tuple[Document, Document] | None:
        """Returns the two strings as documents, if they are in one format."""
        if place[0] != "body" or self.layers >= MAX_LAYERS:
            return None
        recorded, live = self.context.documents
        if place == BODY and not self.layers:  # under `mask`, the texts are no longer those of the events
            recorded = recorded if old is recorded.text else Document(old, recorded.media_type)
            live = live if new is live.text else Document(new, live.media_type)
        elif len(old) > _LONGEST_PLAIN_STRING or "{" in old or "[" in old or place == BODY:
            recorded, live = recorded.nested(old), live.nested(new)
        else:
            return None
        if recorded.format == PLAIN_TEXT or recorded.format != live.format:
            return None
        return recorded, live

    def _documents(self, place: Place, recorded: Document, live: Document, rule: Rule | None) -> list[Mismatch]:
        old, new = recorded.tree, live.tree
        if isinstance(old, Page):
            return passages.compare_pages(self, place, old, new)
        if isinstance(old, list) and isinstance(new, list):
            new = _in_order_of_requests(old, new)
        if not self.visits_equal and old == new:
            return []
        found = self._by_type(place, old, new, rule)
        if found and rule and rule.forgives(old, new):
            self.credit(rule, place, old, new)
            return pins.held_against(rule, found, self.context)
        return found


def _change(old: Tree, new: Tree) -> Change:
    if old is ABSENT:
        return "added"
    return "removed" if new is ABSENT else "changed"


def _in_order_of_requests(old: list[Tree], new: list[Tree]) -> list[Tree]:
    """Sorts the live answers of a batch like the recorded ones: they name their requests, so order has no meaning."""
    if not old or not answer_id(old[0]):
        return new
    positions = {answer_id(answer): index for index, answer in enumerate(old)}
    return sorted(new, key=lambda answer: positions.get(answer_id(answer), len(positions)))
