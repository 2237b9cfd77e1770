"""Groups mismatches into differences, and the values of each difference into distinct pairs.

The id of a difference comes from its place and its kind of change, and that of a pair from its values. So an id stays
the same when other differences come or go, and in the next replay.
"""

import hashlib
from dataclasses import dataclass, field

from samewire.bodies.values import ABSENT, item_key, literal, type_of
from samewire.events.rows import Row, Table
from samewire.judge.comparison import Mismatch, Sighting
from samewire.judge.operation import Operation
from samewire.judge.values import ID_OR_TAG, binding_key, ids_and_tags_in
from samewire.judge.verdict.additions import is_addition
from samewire.judge.verdict.causes import Answer, is_new_error_text
from samewire.judge.verdict.changes import VerbWriter
from samewire.judge.verdict.hints import hints_for
from samewire.judge.verdict.remedies import MAX_SIGHTINGS, remedy, steps_by_label
from samewire.model.phrases import cut_alike, shortened, some
from samewire.model.places import ASSET, STATUS, STREAM, selector_for
from samewire.model.results import CHANGES, KINDS, Difference, EndpointPart, Step, ValuePair
from samewire.rules.headings import EVERYWHERE

_MAX_ITEMS = 100  # names of list items, for one difference
_MAX_PAIRS = 200  # that are listed for one difference
_SHOWN = 4000  # characters of a value
_LETTERS = "bcdfghjkmnpqrstvwxz"  # without vowels, an id spells no word; without digits, it is no number


@dataclass(kw_only=True)
class _Occurrences:
    """Where a difference or a pair of values was seen, and the rules that would accept it."""

    steps: set[int] = field(default_factory=set)
    labels: dict[str, None] = field(default_factory=dict)  # an ordered set
    probes: dict[str, None] = field(default_factory=dict)  # the same; a recorded step is an empty text
    sightings: list[Sighting] = field(default_factory=list)

    def add(self, operation: Operation) -> None:
        self.steps.add(operation.step.number)
        self.labels[operation.label] = self.probes[operation.step.probe] = None

    def note(self, sightings: list[Sighting]) -> None:
        if len(self.sightings) <= MAX_SIGHTINGS:
            self.sightings += sightings


@dataclass
class _PairGroup(_Occurrences):
    """One pair of values, while it is being collected."""

    pair: ValuePair


@dataclass
class _Group(_Occurrences):
    """One difference, while it is being collected."""

    difference: Difference
    pairs: dict[str, _PairGroup] = field(default_factory=dict)  # by the verb that accepts the pair, or by the error
    parts: dict[str, _Occurrences] = field(default_factory=dict)  # by label


class Findings:
    """Collects the mismatches of a whole replay."""

    def __init__(self, verbs: VerbWriter) -> None:
        self._verbs = verbs
        self._groups: dict[tuple[str, ...], _Group] = {}
        self._losses: dict[tuple[int, str], _Group] = {}  # by step, and an id or secret in the recorded value
        self._blocked: list[tuple[Operation, Mismatch, int]] = []

    def add(self, answer: Answer) -> None:
        """Takes all that was found in one answer."""
        cause = answer.cause()
        if cause:
            self._add_cause(answer, *cause)
        for mismatch, line in answer.mismatches:
            if mismatch.change == "blocked":
                self._blocked.append((answer.operation, mismatch, line))
            elif not cause or not mismatch.place:
                self._add_mismatch(answer, mismatch, line)

    def _add_mismatch(self, answer: Answer, mismatch: Mismatch, line: int) -> None:
        operation = answer.operation
        if not mismatch.place:
            self._enter(("", mismatch.change, f"{mismatch.old} {mismatch.new}"), operation, mismatch, line)
            return
        exact, for_any_value, *_ = mismatch.sightings
        selector, verb = selector_for(mismatch.place), exact.verb
        key = (selector, mismatch.change, verb if _is_known_by_its_values(mismatch) else _title(operation, mismatch))
        is_all_additions = key not in self._groups or self._groups[key].difference.harm == "addition"
        group = self._enter(key, operation, mismatch, line)
        group.difference.harm = "addition" if is_all_additions and is_addition(answer, mismatch) else "breaking"
        if mismatch.part and isinstance(mismatch.place[-1], int):
            item = item_key(mismatch.place, mismatch.new if mismatch.old is ABSENT else mismatch.old)
            group.difference.lone_items.setdefault(operation.step.number, set()).add(item)
        elif mismatch.place == STREAM and mismatch.new is ABSENT:  # a message has no index, but a line in the capture
            item = item_key((*STREAM, line), mismatch.old)
            group.difference.lone_items.setdefault(operation.step.number, set()).add(item)
        if mismatch.old is not ABSENT:
            for token in ID_OR_TAG.finditer(literal(mismatch.old)):
                self._losses.setdefault((operation.step.number, binding_key(token[0])), group)
        for whole in (group, group.parts[operation.label]):
            whole.note([for_any_value])
        if seen := _enter_pair(group, verb, operation, mismatch):
            seen.note([exact])
            seen.pair.note = mismatch.note
            if verb.startswith("now a "):
                seen.pair.note = f"each is the same as before, but {verb}"

    def _add_cause(self, answer: Answer, cause: Mismatch, line: int) -> None:
        """Enters an answer as one difference, whose pairs are the distinct errors."""
        operation, selector = answer.operation, selector_for(cause.place)
        status_verb = cause.sightings[0].verb if cause.change == "status" else ""
        key, probe = (selector, cause.change, status_verb or "error"), operation.step.probe
        group = self._enter((*key, operation.label) if probe else key, operation, cause, line)
        said = answer.what_the_error_says() or cause.note
        if probe and (title := answer.grave_change()):
            group.difference.title, group.difference.is_grave = title, True
        group.difference.error = group.difference.error or said
        group.difference.refused = bool(answer.live_error and not answer.recorded_error)
        sightings = [each.sightings[0 if is_new_error_text(each) else 1] for each, _ in answer.mismatches if each.place]
        for whole in (group, group.parts[operation.label]):
            whole.note(sightings)
        if seen := _enter_pair(group, probe or self._verbs.with_placeholders(said), operation, cause):
            seen.pair.note = seen.pair.note or probe or said
            seen.note(sightings)

    def _enter(self, key: tuple[str, ...], operation: Operation, mismatch: Mismatch, line: int) -> _Group:
        """Counts a mismatch towards the difference with this key, which begins with its selector."""
        if key not in self._groups:
            old, new = _shown(operation, mismatch) if mismatch.place else (mismatch.old, mismatch.new)
            self._groups[key] = _Group(Difference(key[0], mismatch.change, old, new, line, rule=_cited_rule(mismatch)))
            self._groups[key].difference.hints = hints_for(operation, mismatch)
            self._groups[key].difference.title = _title(operation, mismatch)
        group = self._groups[key]
        group.add(operation)
        group.parts.setdefault(operation.label, _Occurrences()).add(operation)
        items = group.difference.items
        if mismatch.item and len(items) < _MAX_ITEMS and mismatch.item not in items:
            items.append(mismatch.item)
        return group

    def differences(self, steps: list[Step], has_verdict: bool) -> list[Difference]:
        """Returns the differences in the order of the report. Without a verdict, none can be accepted."""
        self._fold_blocked_steps()
        ids: set[str] = set()
        found, under = [], steps_by_label(steps)
        for key, group in self._groups.items():
            group.difference.id = _new_id("", repr(key), 6, ids)
            found.append(_finished(group, under, has_verdict))
        found.sort(key=_report_order)
        for number, difference in enumerate(found, 1):
            difference.number = number
        return found

    def _fold_blocked_steps(self) -> None:
        """Puts each blocked step under the difference that lost the value which it needs.

        That is the one whose recorded value holds an id or a secret of its request. Failing that, it is the gravest
        difference of the step that should have given the value.
        """
        gravest: dict[int, _Group] = {}
        for known in sorted(self._groups.values(), key=lambda each: _blame_order(each.difference)):
            for number in known.steps if known.difference.harm == "breaking" else ():
                gravest.setdefault(number, known)
        for operation, mismatch, line in sorted(self._blocked, key=lambda entry: entry[0].step.number):
            keys = [(mismatch.cause, needed) for needed in sorted(ids_and_tags_in(operation.request))]
            group = next((self._losses[key] for key in keys if key in self._losses), gravest.get(mismatch.cause))
            if group:
                group.difference.blocked.append(operation.step.number)
            else:  # a rule forgave the loss of the value, so the first blocked step is the difference
                group = self._enter(("", "blocked", str(mismatch.cause)), operation, mismatch, line)
            gravest.setdefault(operation.step.number, group)


def _report_order(each: Difference) -> tuple[bool, int, str, int, int]:
    """Sorts by kind. Additions then go by endpoint, and the others by their first step, so that causes lead."""
    endpoint = each.labels[0] if each.harm == "addition" else ""
    return not each.is_grave, KINDS.index(each.kind), endpoint, each.steps[0], CHANGES.index(each.change)


def _blame_order(difference: Difference) -> tuple[bool, int]:
    """Sorts the difference that most likely lost a value first: one in a body, and of those the gravest."""
    return difference.place.startswith("header "), CHANGES.index(difference.change)


def _enter_pair(group: _Group, key: str, operation: Operation, mismatch: Mismatch) -> _PairGroup | None:
    """Returns the pair that a mismatch belongs to, or None if the difference has no room for another."""
    if key not in group.pairs:
        if len(group.pairs) >= _MAX_PAIRS and mismatch.place != ASSET:
            group.difference.unlisted += 1
            return None
        group.pairs[key] = _PairGroup(ValuePair("", *_shown(operation, mismatch)))
    group.pairs[key].add(operation)
    return group.pairs[key]


def _finished(group: _Group, under: dict[str, set[int]], has_verdict: bool) -> Difference:
    """Fills in a difference, its pairs and its parts."""
    difference = group.difference
    difference.steps, difference.labels = sorted(group.steps), list(group.labels)
    difference.probe = "" if "" in group.probes else some(list(group.probes), limit=3)
    difference.blocked = list(dict.fromkeys(difference.blocked))
    difference.effects = list({seen.selector: None for seen in group.sightings if seen.selector != difference.place})
    difference.remedy = remedy(group.sightings, under) if has_verdict else []
    ids: set[str] = set()
    for key, seen in group.pairs.items():
        pair = seen.pair
        pair.id = _new_id(f"{difference.id}.", key, 4, ids)
        pair.steps, pair.labels = sorted(seen.steps), list(seen.labels)
        pair.remedy = remedy(seen.sightings, under) if has_verdict else []
        difference.pairs.append(pair)
    for label, part in group.parts.items():
        # A row that may land beside any step belongs to no one endpoint.
        is_its_own = not difference.is_in_rows or all(seen.label != EVERYWHERE for seen in part.sightings)
        lines = remedy(part.sightings, under) if has_verdict and is_its_own else []
        difference.parts.append(
            EndpointPart(_new_id(f"{difference.id}-", label, 4, ids), label, sorted(part.steps), lines)
        )
    difference.pairs.sort(key=lambda pair: -len(pair.steps))
    return difference


def _is_known_by_its_values(mismatch: Mismatch) -> bool:
    """Says whether each pair of values at this place is a difference of its own, as for a status or a passage of text.

    So `200 -> 404` and `200 -> 500` are two differences, while all changed prices at `$.price` are one.
    """
    is_passage = mismatch.part and not isinstance(mismatch.place[-1], int) and mismatch.place != STREAM
    return (is_passage and not mismatch.lone) or mismatch.place == STATUS


def _cited_rule(mismatch: Mismatch) -> str:
    """Names the rule at the mismatch's own place. One on a value round it has no say, unless it is `exact`."""
    rule = mismatch.rule
    if rule and (not mismatch.place or (rule.where and rule.where.selects(mismatch.place)) or rule.verb("exact")):
        return "; ".join(f"{part.source}  {part.text}" for part in rule.parts or (rule,))
    return ""


def _new_id(prefix: str, key: str, length: int, taken: set[str]) -> str:
    """Makes a short id from a key, and a longer one if that is taken."""
    digest = hashlib.sha256(key.encode(errors="backslashreplace")).digest()
    letters = "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest)
    new = next(prefix + letters[:size] for size in range(length, len(letters)) if prefix + letters[:size] not in taken)
    taken.add(new)
    return new


def _title(operation: Operation, mismatch: Mismatch) -> str:
    """Says in words that a table or a column is gone, or that only one side wrote a whole row."""
    event = operation.request
    if isinstance(event, Table):
        return f"{mismatch.old.removeprefix('the ')} dropped"
    if not (isinstance(event, Row) and mismatch.lone and mismatch.part):
        return ""
    rows, done = ("rows", "written") if event.change == "many" else ("row", event.change)
    return f"{rows} no longer {done}" if mismatch.new is ABSENT else f"extra {rows} {done}"


def _shown(operation: Operation, mismatch: Mismatch) -> tuple[str, str]:
    """Writes both values with their types, as in `number 19.99`, and a whole row as in `inserted {"id": 7}`."""
    if isinstance(operation.request, Table):
        return mismatch.old, "nothing"
    if mismatch.note:
        return mismatch.old, mismatch.new
    if title := _title(operation, mismatch):
        done, (values,) = title.split()[-1], (mismatch.new if mismatch.old is ABSENT else mismatch.old).values()
        row = f"{done} {shortened(literal(values), _SHOWN)}"
        return (f"not {done}", row) if mismatch.old is ABSENT else (row, f"not {done}")
    old, new = ("" if value is ABSENT or value is None else literal(value) for value in (mismatch.old, mismatch.new))
    old, new = cut_alike(old, new, _SHOWN)
    return f"{type_of(mismatch.old)} {old}".strip(), f"{type_of(mismatch.new)} {new}".strip()
