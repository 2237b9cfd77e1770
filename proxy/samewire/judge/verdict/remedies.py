"""Writes the rules that accept some mismatches, and takes out the mismatches that such rules name.

An accepted change has no say in the comparison. It is looked up afterwards, by the words that the report has for it:
its endpoint, its place and its verb. So accepting one mismatch neither hides nor brings about another.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from samewire.bodies.values import ABSENT, literal
from samewire.events import Event, Message
from samewire.judge.carrying.target import TargetState
from samewire.judge.comparison import Comparer, Context, Mismatch, Sighting
from samewire.judge.comparison.scalars import bind_forgiven
from samewire.judge.comparison.secrets import bind_grown
from samewire.judge.explanation import Explanation
from samewire.judge.operation import Operation
from samewire.judge.terms import Terms
from samewire.judge.verdict.additions import is_a_strangers
from samewire.judge.verdict.changes import VerbWriter, in_recorded_type
from samewire.model.phrases import shortened
from samewire.model.places import ASSET, is_in_table, selector_for
from samewire.model.results import RuleLine, Step
from samewire.rules import Rule, Rules
from samewire.rules.headings import ACCEPTED, EVERYWHERE, START_UP
from samewire.rules.limits import Item, Limits, item_at, with_limits
from samewire.rules.literals import digest_of
from samewire.rules.verbs import AS_SHOWN

MAX_SIGHTINGS = 50_000  # of one difference; with more, a rule file would soon be too large to load
_MAX_VERBS = 50  # a line with more different changes than this lists their digests instead
_MANY_LABELS = 3  # a change in every step of more endpoints than this is accepted everywhere
_MAX_LOST = 30  # keys that are gone from an item, among which the value of a new key is looked for
_LONGEST = 300  # characters of a heading, a selector or a verb


class Acceptance:
    """Names the mismatches of one run, and knows which of them have been accepted."""

    def __init__(self, rules: Rules, target: TargetState, terms: Terms) -> None:
        self.verbs, self._target = VerbWriter(target, terms), target
        self._counts: Counter[tuple[int, str, str, Item, str]] = Counter()
        # By label and selector, and then by a verb without its limits, or by a digest.
        self._lines: dict[tuple[str, str], dict[str, list[tuple[Rule, Limits]]]] = {}
        for rule in rules.accepted:
            line = self._lines.setdefault((rule.covers.accepted, rule.selector), {})
            for verb in rule.verbs:
                for name in verb.argument.split()[2:] if verb.name == AS_SHOWN else [verb.argument]:
                    line.setdefault(name, []).append((rule, verb.limits or Limits()))

    def has_line_for(self, operation: Operation, mismatch: Mismatch) -> bool:
        selector = _cut(selector_for(mismatch.place))
        return any((label, selector) in self._lines for label in (_cut(operation.label), EVERYWHERE))

    def sift(
        self, operation: Operation, mismatches: list[Mismatch], events: tuple[Event, Event] | None
    ) -> tuple[list[Mismatch], list[Explanation]]:
        """Returns the mismatches that are left, each with its sightings, and what was accepted."""
        old, new = events or (operation.request, operation.request)
        context = Context(operation, self._target, old, new, self._target.clock.offset(old, new))
        comparer = Comparer(context, self._target.bindings.propose())
        lost: defaultdict[Item, list[Mismatch]] = defaultdict(list)
        for each in mismatches:
            bind_grown(comparer.bindings, each.old, each.new)
            if each.change == "removed" and each.place and not each.part:
                lost[item_at(each.place, is_added=False)].append(each)
        left, accepted = [], []
        for each in mismatches:
            beside = lost[item_at(each.place, is_added=False)][:_MAX_LOST]
            sightings = tuple(self._sightings(each, comparer, beside)) if each.place else ()
            if rule := next((rule for seen in sightings for rule in self._rules_for(operation, seen)), None):
                accepted.append(Explanation(rule, each.place, each.old, each.new))
                bind_forgiven(comparer.bindings, each.old, each.new)  # later requests must name the candidate's id
                if (cast := in_recorded_type(each.old, each.new)) is not None:
                    comparer.values(each.place, each.old, cast)
            else:
                left.append(each._replace(sightings=sightings))
        if not operation.is_borrowed:
            self._target.adopt(comparer.bindings)
        return left, accepted + comparer.bindings.explanations

    def _sightings(self, mismatch: Mismatch, comparer: Comparer, lost: list[Mismatch]) -> Iterator[Sighting]:
        """Yields a sighting for each verb that accepts a mismatch: see `Mismatch.sightings`."""
        context, place = comparer.context, mismatch.place
        operation, selector = context.operation, _cut(selector_for(place))
        is_anywhere = operation.is_late or place == ASSET  # the verb for an asset names it
        label = EVERYWHERE if is_anywhere else _cut(operation.label)
        step = 0 if is_anywhere or operation.scope.any_count else operation.step.first_number
        item = item_at(place, is_added=mismatch.old is ABSENT) + mismatch.position
        may_repeat = _may_repeat(mismatch, context.old)
        name = f", in {literal(mismatch.item)}" if "*" in place and self.verbs.is_stored(mismatch.item) else ""
        if item and self._target.evidence.runs:  # the next baseline may have a shuffled list in another order
            lists = (context.rule_at(place[:index]) for index, key in enumerate(place) if isinstance(key, int))
            if any(rule and rule.verb("any order") for rule in lists):
                item, may_repeat = (), True
                name = f", in {literal(mismatch.item)}" if mismatch.item and mismatch.change != "added" else ""
                name = self.verbs.with_placeholders(name)
        if place[0] == "body" and mismatch.change == "added" and is_a_strangers(operation.step):
            name += ", to a stranger"  # what a user may now see says nothing of what anybody may
        exact, *others = self.verbs.verbs(mismatch, comparer)
        wider = self.verbs.for_any_value(mismatch, comparer, lost) or [exact]
        verbs = [_cut(verb + name) for verb in (exact, *wider, *others)]
        where = operation.step.number, label, selector, item
        self._counts.update({(*where, verb) for verb in verbs})
        for verb in verbs:
            yield Sighting(label, selector, verb, step, item, self._counts[*where, verb] if step else 1, may_repeat)

    def _rules_for(self, operation: Operation, seen: Sighting) -> Iterator[Rule]:
        # `everywhere` is written for what every step shows, which says nothing of the calls within them.
        for label in (seen.label, EVERYWHERE) if operation.label == operation.step.label else (seen.label,):
            if line := self._lines.get((label, seen.selector)):
                for rule, limits in (*line.get(seen.verb, ()), *line.get(_digest(seen), ())):
                    if limits.cover(seen.step, seen.item) and (limits.times is None or seen.nth <= limits.times):
                        yield rule


def _cut(text: str) -> str:
    """Shortens a long text. The digest at its end still tells it from all others."""
    return text.strip() if len(text) <= _LONGEST else f"{shortened(text, _LONGEST)} revision {digest_of(text)}"


def _digest(seen: Sighting) -> str:
    return digest_of(f"{seen.verb} {seen.step} {seen.item} {seen.nth}")


def _may_repeat(mismatch: Mismatch, recorded: Event) -> bool:
    """Says whether a like change could come again in one item of one answer. A lost item has an index of its own."""
    if is_in_table(mismatch.place) or isinstance(recorded, Message):
        return True
    if mismatch.part and not mismatch.position:
        return mismatch.old is ABSENT or not isinstance(mismatch.place[-1], int)
    return "*" in mismatch.place


def steps_by_label(steps: list[Step]) -> dict[str, set[int]]:
    """Returns the numbers of the steps that each heading covers."""
    found = defaultdict(set, {START_UP: {step.first_number for step in steps[:1]}})
    for step in steps:
        found[step.label].add(step.first_number)
        found[EVERYWHERE].add(step.first_number)
    return found


def remedy(sightings: Sequence[Sighting], under: dict[str, set[int]]) -> list[RuleLine]:
    """Returns the lines that accept just these sightings. `under` is `steps_by_label`."""
    by_selector: defaultdict[str, defaultdict[str, list[Sighting]]] = defaultdict(lambda: defaultdict(list))
    for seen in sightings if len(sightings) <= MAX_SIGHTINGS else ():
        by_selector[seen.selector][seen.label].append(seen)
    lines = []
    for selector, by_label in by_selector.items():
        verbs = {label: _verbs(seen, under.get(label, set())) for label, seen in by_label.items()}
        is_in_every_step = all({seen.step for seen in by_label[label]} == under.get(label) for label in by_label)
        covered = {step for label in by_label for step in under.get(label, ())}
        if len(verbs) > _MANY_LABELS and is_in_every_step and covered == under[EVERYWHERE]:
            verbs = {EVERYWHERE: next(iter(verbs.values()))} if len(set(verbs.values())) == 1 else verbs
        lines += [RuleLine(f"{ACCEPTED} {label}", selector, each) for label, each in verbs.items()]
    return lines


def _verbs(sightings: list[Sighting], all_steps: set[int]) -> tuple[str, ...]:
    """Writes the verbs of one line. What is too much to read, or what no limit can single out, goes by its digest."""
    is_many = len({seen.verb for seen in sightings}) > _MAX_VERBS and sightings[0].selector != selector_for(ASSET)
    in_steps: defaultdict[tuple[str, int], list[Sighting]] = defaultdict(list)
    for seen in sightings:
        in_steps[seen.verb, seen.step].append(seen)
    steps: defaultdict[tuple[str, frozenset[Item], int], list[int]] = defaultdict(list)  # by verb, items and times
    digests: dict[str, None] = {}
    for (verb, step), found in in_steps.items():
        items, times = frozenset(seen.item for seen in found), max(seen.nth for seen in found)
        fills_its_limits = len({(seen.item, seen.nth) for seen in found}) == len(items) * times
        if is_many or not fills_its_limits or (() in items and len(items) > 1):
            digests |= dict.fromkeys(map(_digest, found))
        else:
            steps[verb, items - {()}, times if step and (times > 1 or found[0].may_repeat) else 0].append(step)
    verbs = [
        with_limits(verb, () if set(numbers) in ({0}, all_steps) else numbers, items, times)
        for (verb, items, times), numbers in steps.items()
    ]
    return (*verbs, f"{AS_SHOWN} {' '.join(digests)}") if digests else tuple(verbs)
