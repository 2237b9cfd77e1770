"""Walks two trees side by side, and applies the rule at each place.

A value is compared before its rule is asked. So bindings are learned under `ignore` too, and a rule gets credit only
for what nothing else explains.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from functools import cache

from samewire.bodies.document import PLAIN_TEXT, Document
from samewire.bodies.layers import MAX_LAYERS
from samewire.bodies.pages import Page, Piece, key_of
from samewire.bodies.values import ABSENT, MAX_DEPTH, ORDER, Repeated, Tree
from samewire.judge.carrying.bindings import Proposal
from samewire.judge.comparison import align, claims, defaults, exact, folding, ids, releases, scalars, secrets
from samewire.judge.comparison.context import Context, Mismatch, Position
from samewire.judge.comparison.fingerprints import Fingerprints, item_name, likeness
from samewire.judge.explanation import Explanation
from samewire.judge.places import may_be_a_document
from samewire.judge.values import ID_OR_TAG
from samewire.model.places import BODY, Nth, Place, selector_for
from samewire.model.results import Change
from samewire.protocols import answer_id, pairing_keys
from samewire.rules import Rule
from samewire.rules.limits import in_runs, item_at
from samewire.rules.verbs import Verb

Object = dict[str, Tree]

_SHORTEST_ID = 26  # the length of a ULID; a UUID and a tag are longer


@dataclass(slots=True)
class Comparer:
    """Compares values in the events of one context. All that it learns goes into its own proposal."""

    context: Context
    bindings: Proposal
    visits_equal: bool = False  # equal values are compared too, since one may be stale or may have to be bound
    exact: bool = False  # we are within a value that has the rule `exact`
    layers: int = 0  # how many documents we are within
    probing: bool = False  # it matters only whether there is a mismatch, so the first one ends the walk

    @property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints(self.context, self.bindings)

    def attempt(self, *, probing: bool = False) -> "Comparer":
        """Returns a comparer with a proposal of its own, for a pairing that may not be the one taken."""
        return Comparer(self.context, self.bindings.propose(), self.visits_equal, self.exact, self.layers, probing)

    def fits(self, place: Place, old: Tree, new: Tree) -> bool:
        """Says whether two values would match, and learns nothing from them."""
        return not self.attempt(probing=True).values(place, old, new)

    def credit(self, rule: Rule, place: Place, old: Tree, new: Tree) -> None:
        """Notes that a rule forgave a change."""
        self.bindings.explanations.append(Explanation(rule, place, old, new))

    def _forgives(self, rule: Rule, place: Place, old: Tree, new: Tree) -> bool:
        return any(verb.test and verb.test(old, new) and self._use(verb, place, old) for verb in rule.verbs)

    def _use(self, verb: Verb, place: Place, old: Tree) -> bool:
        """Says whether the limits of a verb let it forgive a change here, and counts that use."""
        if not verb.limits:
            return True
        step, item = self.context.operation.step.first_number, item_at(place, is_added=old is ABSENT)
        if not verb.limits.cover(step, item):
            return False
        if verb.limits.times is None:
            return True
        uses = self.bindings.uses[verb, step, item] = (self.bindings.uses.get((verb, step, item)) or 0) + 1
        return uses <= verb.limits.times

    def reordered(self, place: Place, old: list[Tree], new: list[Tree], indexes: list[int]) -> list[Mismatch]:
        """Reports that the recorded items now stand in the order of `indexes`, unless a rule names just that order."""
        rule = self.context.rule_at(place)
        if rule and any(verb.names_order(indexes) and self._use(verb, place, old) for verb in rule.verbs):
            self.credit(rule, place, old, new)
            return []
        return [Mismatch(place, "order", old, new, rule=rule, order=in_runs((index,) for index in indexes))]

    def bodies(self) -> list[Mismatch]:
        old, new = self.context.old.body, self.context.new.body
        try:
            return [] if old != new and self._match_when_folded() else self.values(BODY, old, new)
        except RecursionError:
            return [] if old == new else [Mismatch(BODY, "changed", old, new)]

    def _match_when_folded(self) -> bool:
        """Compares two large bodies without the parts that they share. If that finds anything, it learns nothing."""
        if self.visits_equal or self.context.rule_at(BODY) or not (short := folding.folded(*self.context.documents)):
            return False
        attempt = Comparer(self.context, self.bindings.propose(), layers=1, probing=True)
        if attempt._documents(BODY, *short, None):
            return False
        if any(isinstance(each.old, dict | list) for each in attempt.bindings.explanations):
            return False  # a rule forgave a whole object, and may have judged a marker in it
        self.bindings.adopt(attempt.bindings)
        return True

    def values(self, place: Place, old: Tree, new: Tree) -> list[Mismatch]:
        """Returns the mismatches between two values, either of which may be ABSENT."""
        if not self.visits_equal and old == new:
            return []
        rule = self.context.rule_at(place)
        if rule is None:
            return self._by_type(place, old, new, None)
        # What a rule may forgive has to be walked to its end, for the bindings in it.
        inside = Comparer(self.context, self.bindings, self.visits_equal, bool(rule.verb("exact")), self.layers)
        uses = dict(self.bindings.uses.own) if rule.verb("mask") else {}
        found = inside._by_type(place, old, new, rule)
        if not found:
            return []
        if rule.is_default and defaults.is_broken(Position(self.context, self.bindings, place), old, new):
            return found
        held = exact.held_against(rule, found, self.context)
        if rule.verb("mask") and isinstance(old, str) and isinstance(new, str) and not held:
            self.bindings.uses.own = uses  # the same changes are met again
            masked = inside._by_type(place, rule.masked(old), rule.masked(new), rule)
            if len(masked) < len(found):
                found = masked
                self.credit(rule, place, old, new)
        if found and self._forgives(rule, place, old, new):
            scalars.bind_forgiven(self.bindings, old, new)
            self.credit(rule, place, old, new)
            return held
        return [each if each.rule else each._replace(rule=rule) for each in found]

    def forgivable(self, place: Place, old: Tree, new: Tree, change: Change = "changed") -> list[Mismatch]:
        """Reports two values that are known to differ, unless the rule at their place forgives that."""
        rule = self.context.rule_at(place)
        found = [Mismatch(place, change, old, new, rule=rule)]
        if rule and self._forgives(rule, place, old, new):
            self.credit(rule, place, old, new)
            return exact.held_against(rule, found, self.context)
        return found

    def part(self, place: Place, old: Tree, new: Tree) -> list[Mismatch]:
        """Like `forgivable`, for some lines or a message, which are only a part of what is at the place."""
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
            return _compare_objects(self, place, old, new)
        if isinstance(old, list) and len(place) <= MAX_DEPTH:
            if rule and rule.inferred and exact.holds_a_position(place, old, self.context):
                rule = None  # its `any order` would let another item stand there
            return _compare_lists(self, place, old, new, rule)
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
            if texts := claims.documents_in_base64(self.context, old, new):
                inner = replace(self, layers=self.layers + 1)._strings(place, *texts, rule)
                return inner if found else [each for each in inner if not claims.are_drawn(each.old, each.new)]
            found += _compare_claims(self, place, old, new)
        return found

    def _texts(self, place: Place, old: str, new: str, rule: Rule | None) -> list[Mismatch]:
        if self.scalar(place, old, new):
            return []
        if rule and rule.verb("any order"):  # the items of a text are its lines, or else what commas separate
            separator = "\n" if "\n" in old.strip() else ","
            recorded, live = ([item.strip() for item in text.split(separator)] for text in (old, new))
            if not _compare_lists(self, place, recorded, live, rule):
                return []
        if "\n" in old.strip() and "\n" in new.strip() and "\0" not in old:
            return _compare_lines(self, place, old, new)
        return [Mismatch(place, "changed", old, new)]

    def _documents_in(self, place: Place, old: str, new: str) -> tuple[Document, Document] | None:
        """Returns the two strings as documents, if they are in one format."""
        if place[0] != "body" or self.layers >= MAX_LAYERS:
            return None
        recorded, live = self.context.documents
        if place == BODY and not self.layers:  # under `mask`, the texts are no longer those of the events
            recorded = recorded if old is recorded.text else Document(old, recorded.media_type)
            live = live if new is live.text else Document(new, live.media_type)
        elif may_be_a_document(old) or place == BODY:
            recorded, live = recorded.nested(old), live.nested(new)
        else:
            return None
        if recorded.format == PLAIN_TEXT or recorded.format != live.format:
            return None
        return recorded, live

    def _documents(self, place: Place, recorded: Document, live: Document, rule: Rule | None) -> list[Mismatch]:
        old, new = recorded.tree, live.tree
        if isinstance(old, Page):
            return _compare_pages(self, place, old, new)
        if isinstance(old, list) and isinstance(new, list):
            new = _in_order_of_requests(old, new)
        if not self.visits_equal and old == new:
            return []
        found = self._by_type(place, old, new, rule)
        if found and rule and self._forgives(rule, place, old, new):
            self.credit(rule, place, old, new)
            return exact.held_against(rule, found, self.context)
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


def _compare_objects(comparer: Comparer, place: Place, old: Object, new: Object) -> list[Mismatch]:
    """Compares two objects key by key. A key can itself be an id or a time."""
    renamed = _renamed_keys(comparer, place, old, new)
    if "checksum" in old and secrets.sign_a_state(
        Position(comparer.context, comparer.bindings, (*place, "checksum")), old, new
    ):
        new = new | {"checksum": old["checksum"]}
    only_pairing = pairing_keys(old) if comparer.visits_equal else ()
    found: list[Mismatch] = []
    for key, value in old.items():
        other = new.get(renamed.get(key, key), ABSENT)
        if key == ORDER or (value == other and (not comparer.visits_equal or key in only_pairing)):
            continue
        if comparer.exact or not releases.has_digest_of_renamed(key, old, new):
            inner = _place_of(place, key)
            if in_member := comparer.values(inner, value, other):
                found += in_member if inner[-1] == key else [each._replace(item=key) for each in in_member]
        if found and comparer.probing:
            return found
    if renamed or old.keys() != new.keys():
        taken = {renamed.get(key, key) for key in old} | {ORDER}
        kept = {key: value for key, value in new.items() if key in taken and key != ORDER}
        for key in [key for key in new if key not in taken]:
            found += [each._replace(within=kept) for each in comparer.values(_place_of(place, key), ABSENT, new[key])]
    return found + _compare_order(comparer, place, old.get(ORDER, ABSENT), new.get(ORDER, ABSENT))


def _place_of(place: Place, key: str) -> Place:
    """Returns the place of a member. A key that holds a UUID becomes `*`, since no rule could name it."""
    return *place, "*" if len(key) >= _SHORTEST_ID and ID_OR_TAG.search(key) else key


def _renamed_keys(comparer: Comparer, place: Place, old: Object, new: Object) -> dict[str, str]:
    """Maps recorded keys to the live keys that stand for them, because they differ in nothing but ids and times."""
    if comparer.exact:
        return {}
    renamed: dict[str, str] = {}
    if kinds := comparer.context.target.kinds:  # in `"orders": {"7": ...}`, the key is an order's id
        kind = kinds.at((*place, "id"), comparer.context.operation.label)
        renamed = {key: live for key in old if (live := comparer.bindings.ids.live_small_id(kind, key))}
    if old.keys() <= new.keys() or new.keys() <= old.keys():
        return renamed
    ours = [key for key in old if key not in new and key not in renamed]
    theirs = [key for key in new if key not in old]
    member, prints = (*place, "*"), comparer.fingerprints
    pairs = align.in_any_order(
        [prints.of_text(key, recorded=True) for key in ours],
        [prints.of_text(key, recorded=False) for key in theirs],
        fits=lambda a, b: comparer.fits(member, old[ours[a]], new[theirs[b]]),
    )
    for a, b in pairs:
        if a is not None and b is not None and comparer.scalar(member, ours[a], theirs[b]):
            renamed[ours[a]] = theirs[b]
    return renamed


def _compare_order(comparer: Comparer, place: Place, old: Tree, new: Tree) -> list[Mismatch]:
    """Compares the order of an XML element's children."""
    if old == new:
        return []
    if not isinstance(old, tuple) and not isinstance(new, tuple):  # JSON that has a key of that name
        return comparer.values((*place, ORDER), old, new)
    if not isinstance(old, tuple) or not isinstance(new, tuple):  # one side has children of a single name
        return []
    unmatched = (Counter(old) - Counter(new)) | (Counter(new) - Counter(old))  # reported as added or removed
    if [name for name in old if name not in unmatched] == [name for name in new if name not in unmatched]:
        return []
    rule = comparer.context.rule_at(place)
    if rule and rule.verb("any order"):
        comparer.credit(rule, place, list(old), list(new))
        return []
    indexes = align.new_order(align.in_any_order(old, new))
    return comparer.reordered(place, list(old), list(new), indexes)


def _compare_lists(
    comparer: Comparer, place: Place, old: list[Tree], new: list[Tree], rule: Rule | None
) -> list[Mismatch]:
    """Compares two lists by position if that finds nothing, and else after their items have been paired."""
    lists = _Lists(comparer, place, old, new)
    if len(old) == len(new):
        by_position: list[align.Pair] = [(index, index) for index in range(len(old))]
        if len(old) <= 1:
            return lists.compare(comparer, by_position)
        probe = comparer.attempt(probing=True)
        found = lists.compare(probe, by_position)
        if not found:
            comparer.bindings.adopt(probe.bindings)
            return []
        if comparer.probing:
            return found
    any_order = rule.verb("any order") if rule else None
    if rule and any_order and rule.may_reorder(old):
        return lists.in_any_order(rule, any_order.argument)
    return lists.in_order()


class _Lists:
    """Pairs the items of two lists by their fingerprints, and then compares each pair in full."""

    def __init__(self, comparer: Comparer, place: Place, old: list[Tree], new: list[Tree]) -> None:
        self._comparer, self._place, self._old, self._new = comparer, place, old, new
        self._index = Nth if isinstance(old, Repeated) else int

    def compare(self, comparer: Comparer, pairs: list[align.Pair]) -> list[Mismatch]:
        found: list[Mismatch] = []
        for a, b in pairs:
            old = ABSENT if a is None else self._old[a]
            new = ABSENT if b is None else self._new[b]
            index = (b or 0) if a is None else a
            if in_item := comparer.values((*self._place, self._index(index)), old, new):
                name = item_name(old) or item_name(new)
                found += [each._replace(item=name or each.item) for each in in_item]
                if comparer.probing:
                    break
        return found

    def in_order(self) -> list[Mismatch]:
        """Reports a new order as one difference, if that explains more than items which came and went."""
        ours, theirs = self._fingerprints()
        alike = cache(lambda a, b: likeness(ours[a], theirs[b]))
        pairs, reordered = align.best_order(ours, theirs, alike)
        found = self.compare(self._comparer, pairs)
        if not reordered:
            return found
        return self._comparer.reordered(self._place, self._old, self._new, align.new_order(pairs)) + found

    def in_any_order(self, rule: Rule, key: str) -> list[Mismatch]:
        """With a key, as in `any order by name`, only items that have the same value under it pair."""
        ours, theirs = self._fingerprints(key)

        def fits(a: int, b: int) -> bool:
            return self._comparer.fits((*self._place, self._index(a)), self._old[a], self._new[b])

        def alike(a: int, b: int) -> float:
            return likeness(ours[a], theirs[b])

        pairs = align.in_any_order(ours, theirs, likeness=None if key else alike, fits=fits)
        if align.is_reordered(pairs):
            self._comparer.credit(rule, self._place, self._old, self._new)
        return self.compare(self._comparer, pairs)

    def _fingerprints(self, key: str = "") -> tuple[list[Hashable], list[Hashable]]:
        prints = self._comparer.fingerprints

        def of(index: int, item: Tree, recorded: bool) -> Hashable:
            if not key:
                return prints.of((*self._place, self._index(index)), item, recorded=recorded)
            member = item.get(key) if isinstance(item, dict) else item
            return prints.of((*self._place, 0, key), member, recorded=recorded)

        return (
            [of(index, item, True) for index, item in enumerate(self._old)],
            [of(index, item, False) for index, item in enumerate(self._new)],
        )


def _compare_lines(comparer: Comparer, place: Place, old: str, new: str) -> list[Mismatch]:
    """Compares two texts line by line, so that an inserted line is one mismatch."""
    ours, theirs = old.split("\n"), new.split("\n")
    found, positions = [], _Positions(ours)
    for _, left, right in comparer.fingerprints.blocks_of_texts(ours, theirs):
        if len(left) != len(right):
            found += positions.mark(left, comparer.part(place, _joined(ours, left), _joined(theirs, right)))
            continue
        for a, b in zip(left, right, strict=True):
            if (comparer.visits_equal or ours[a] != theirs[b]) and not comparer.scalar(place, ours[a], theirs[b]):
                found += positions.mark(range(a, a + 1), comparer.part(place, ours[a], theirs[b]))
    return found


class _Positions:
    """Tells like changes apart: in `on`, `x`, `on`, a change of the last line is at 1, as it is the second `on`.

    So a changed footer has one position in pages of any length. An insertion goes by the count of all before it.
    """

    def __init__(self, recorded: Iterable[str]) -> None:
        self._unread, self._counts, self._ranks = iter(recorded), Counter[str](), list[int]()

    def mark(self, span: range, found: list[Mismatch]) -> list[Mismatch]:
        for text in self._unread if found else ():
            self._ranks.append(self._counts[text])
            self._counts[text] += 1
        position = self._ranks[span.start] if span and found else span.start
        return [each._replace(position=(position, *each.position)) for each in found]


def _joined(lines: list[str], span: range) -> Tree:
    return "\n".join(lines[span.start : span.stop]) if span else ABSENT


def _compare_pages(comparer: Comparer, place: Place, old: Page, new: Page) -> list[Mismatch]:
    """Compares HTML tag by tag, so that a change to a shared template reads the same in every page that shows it."""
    found, positions = [], _Positions(piece.tag or piece.text for piece in old)
    for paired, left, right in comparer.fingerprints.blocks_of_pages(old, new):
        if not paired:
            found += positions.mark(left, comparer.part(place, _source(old, left), _source(new, right)))
            continue
        for a, b in zip(left, right, strict=True):
            if comparer.visits_equal or old[a] != new[b]:
                found += positions.mark(range(a, a + 1), _compare_pieces(comparer, place, old[a], new[b]))
    return found


def _source(page: Page, span: range) -> Tree:
    return "".join(map(str, page[span.start : span.stop])) or ABSENT


def _compare_pieces(comparer: Comparer, place: Place, old: Piece, new: Piece) -> list[Mismatch]:
    place += old.place
    found = []
    if not old.tag:  # a comment would be read as a page again and again
        found += (replace(comparer, layers=MAX_LAYERS) if old.comment else comparer).values(place, old.text, new.text)
    for name in old.attributes | new.attributes:
        values = old.attributes.get(name, ABSENT), new.attributes.get(name, ABSENT)
        inner, known = (*place, key_of(old.tag, name, old.text)), len(found)
        if comparer.exact or not releases.has_digest_of_renamed(name, old.attributes, new.attributes):
            found += comparer.values(inner, *values)
        if name == "id" and len(found) == known and values[0] != values[1]:
            ids.bind_element(Position(comparer.context, comparer.bindings, inner), *values)
    if not found and not old.is_laid_out_like(new):
        found += comparer.forgivable(place, old.source(), new.source())
    return found


def _compare_claims(comparer: Comparer, place: Place, old: str, new: str) -> list[Mismatch]:
    """Compares the JWTs in two texts. The place of a claim is `$.access_token.role` in a body, or else `claim role`."""
    inside: Place = place if place[0] == "body" else ("claim",)
    found = []
    for ours, theirs in claims.of_changed_tokens(comparer.context, old, new):
        if not comparer.exact:
            claims.take_out_fresh(Position(comparer.context, comparer.bindings, inside), ours, theirs)
        found += _compare_objects(replace(comparer, layers=comparer.layers + 1), inside, ours, theirs)
    return found if place[0] == "body" else [each._replace(item=selector_for(place)) for each in found]
