"""Writes the rules that accept some mismatches, as the reports offer them and `accept` saves them.

Each verb is limited to the steps and list items in which its change was seen, so that it forgives no other.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from samewire.bodies.values import ABSENT, literal, type_of
from samewire.judge.comparison import Mismatch
from samewire.judge.values import ID_OR_TAG
from samewire.judge.verdict.causes import Answer
from samewire.model.lazy import regex
from samewire.model.places import ASSET, PAGE, Place, is_in_table, selector_for
from samewire.model.results import RuleLine, Step
from samewire.model.tags import MARK
from samewire.model.times import DAY, TIME_PATTERN, parse_epoch, parse_time
from samewire.rules import Rule, Rules
from samewire.rules.headings import EVERYWHERE, START_UP
from samewire.rules.limits import Item, item_at, with_limits
from samewire.rules.verbs import AS_BEFORE, REORDERED, is_retyped

MAX_VERBS = 200  # a place with more different changes than this needs a wider rule than `accept` writes
_MANY_LABELS = 3  # a change in every step of more endpoints than this is accepted everywhere
_TIME = regex(TIME_PATTERN)
_STRING_OR_NUMBER = regex(r'"(?:[^"\\]|\\.)*+"|[-+.\w]++')  # in JSON


class VerbWriter:
    """Writes verbs that will still hold in the next replay, whose ids, secrets and times are new."""

    def __init__(self) -> None:
        self._began = 0.0

    def note_request(self, time: float) -> None:
        """The first request shows when the recording began. A time from before that is data, and stays as it is."""
        self._began = self._began or time

    def exact(self, mismatch: Mismatch) -> str:
        """Returns the verb that accepts just this change, such as `becomes 20 from 19`."""
        if mismatch.change == "order":
            return f"{REORDERED} {mismatch.order}"
        if mismatch.change in ("added", "removed"):
            value = mismatch.new if mismatch.change == "added" else mismatch.old
            return f"{mismatch.change} {self.with_placeholders(literal(value))}"
        if is_retyped(mismatch.old, mismatch.new):
            return f"now a {type_of(mismatch.new)}"
        old, new = literal(mismatch.old), literal(mismatch.new)
        general_old, general_new = self.with_placeholders(old), self.with_placeholders(new)
        if general_old != general_new or f"{MARK}k" in new:  # a keyed id never comes again
            return f"becomes {general_new} from {general_old}"
        return f"becomes {new} from {old}"

    def with_placeholders(self, text: str) -> str:
        """Writes `{id}`, `{secret}` or `{time}` for each value that will be new again in the next replay."""

        def if_recent(found: re.Match[str]) -> str:
            moment = parse_time(found[0])
            if moment and (moment.seconds > self._began - DAY or moment.format == "time of day"):
                return "{time}"
            return found[0]

        def if_epoch(found: re.Match[str]) -> str:
            moment = parse_epoch(found[0])
            return '"{time}"' if moment and -DAY < moment.seconds - self._began < 366 * DAY else found[0]

        text = _STRING_OR_NUMBER.sub(if_epoch, text)
        return _TIME.sub(if_recent, ID_OR_TAG.sub(lambda found: "{secret}" if found[0][0] == "<" else "{id}", text))


def for_any_value(mismatch: Mismatch, exact_verb: str) -> str:
    """Returns the verb that accepts a whole difference: a key that came or went may have any value."""
    is_a_key = mismatch.change in ("added", "removed") and not mismatch.part
    return mismatch.change if is_a_key else exact_verb


class StepsUnder(dict[str, set[int]]):
    """The numbers of the steps that each heading covers, found when they are first asked for."""

    def __init__(self, steps: list[Step]) -> None:
        self._by_label: defaultdict[str, set[int]] = defaultdict(set)
        self[START_UP] = {step.first_number for step in steps[:1]}
        for step in steps:
            self._by_label[step.label].add(step.first_number)

    def __missing__(self, heading: str) -> set[int]:
        self[heading] = {step for label, steps in self._by_label.items() if _covers(heading, label) for step in steps}
        return self[heading]


@dataclass
class _Sightings:
    """Where one change was seen, which is how far its verb may reach."""

    counts: Counter[tuple[int, Item]] = field(default_factory=Counter)  # by step and list item
    may_repeat: bool = False  # its step and item do not single it out, as for a message or a line of text

    @property
    def steps(self) -> set[int]:
        return {step for step, _ in self.counts}

    def limited(self, verb: str, under_heading: set[int]) -> str:
        """Returns the verb with its limits. One that was seen in every step under its heading names none of them."""
        items = {item for _, item in self.counts}
        steps = () if self.steps == under_heading else self.steps
        times = max(self.counts.values(), default=0) if self.may_repeat else 0
        return with_limits(verb, steps, () if () in items else items, times)


Verbs = dict[str, _Sightings]


class RuleDraft:
    """Collects the verbs that some mismatches need, by their place and their endpoint."""

    def __init__(self) -> None:
        self._verbs: dict[str, dict[str, Verbs]] = {}  # by selector and label
        self._headed: set[str] = set()  # the selectors that must not move under `everywhere`
        self.places: dict[str, Place] = {}  # one place for each selector

    def add(self, answer: Answer, mismatch: Mismatch, verb: str, *, only_here: bool = False) -> None:
        """Notes the verb that a mismatch needs. With `only_here`, it is never moved under `everywhere`."""
        operation, selector, rule = answer.operation, selector_for(mismatch.place), own_rule(mismatch)
        self.places.setdefault(selector, mismatch.place)
        is_anywhere = operation.is_late or mismatch.place == ASSET  # the verb for an asset names it
        verbs = self._verbs.setdefault(selector, {}).setdefault(EVERYWHERE if is_anywhere else operation.label, {})
        if len(verbs) <= MAX_VERBS or mismatch.place == ASSET:
            seen = verbs.setdefault(verb, _Sightings())
            if not (operation.scope.any_count or is_anywhere):  # such a call or row may come at any step
                seen.counts[operation.step.first_number, item_at(mismatch.place, is_added=mismatch.old is ABSENT)] += 1
                seen.may_repeat |= answer.is_streamed or _may_repeat(mismatch)
        if not rule and mismatch.rule and mismatch.rule.verb("exact"):
            verbs["exact"] = _Sightings()  # any rule here would end the `exact` of the value round it
        # A line under `everywhere` would lose to a rule that has a heading.
        would_lose = rule and not all(part.covers.everywhere for part in rule.parts or (rule,))
        if only_here or would_lose or mismatch.change == "status":
            self._headed.add(selector)

    def lines(self, rules: Rules, under: StepsUnder, others_need: Callable[[str], bool]) -> list[RuleLine]:
        """Returns the lines of a rule file, or none if a place needs too many verbs.

        Only one rule wins at a place. So a line also says `as before` where one of `rules` may stand already, or where
        `others_need` says of its selector that other differences need a rule there too.
        """
        lines = []
        for selector, place in self.places.items():
            by_heading = self._by_heading(selector, under[EVERYWHERE])
            is_shared = others_need(selector) or _may_have_a_rule(rules, place) or _overlap(list(by_heading))
            kept = (AS_BEFORE,) if is_shared else ()
            for heading, verbs in by_heading.items():
                if len(verbs) > MAX_VERBS and place != ASSET:
                    return []
                limited = [seen.limited(verb, under[heading]) for verb, seen in verbs.items()]
                lines.append(RuleLine(heading, selector, (*limited, *kept)))
        return lines

    def _by_heading(self, selector: str, all_steps: set[int]) -> dict[str, Verbs]:
        """Puts the verbs under their endpoints, or under `everywhere` if those are many and every step needs them."""
        by_label = self._verbs[selector]
        if selector in self._headed or len(by_label) <= _MANY_LABELS:
            return by_label
        joined: Verbs = defaultdict(_Sightings)
        for verbs in by_label.values():
            for verb, seen in verbs.items():
                joined[verb].counts.update(seen.counts)
                joined[verb].may_repeat |= seen.may_repeat
        return {EVERYWHERE: joined} if all(seen.steps == all_steps for seen in joined.values()) else by_label


def _may_repeat(mismatch: Mismatch) -> bool:
    """Says whether a like change could come again in one item of one answer. A lost item has an index of its own."""
    if is_in_table(mismatch.place):
        return True
    if mismatch.part:
        return mismatch.old is ABSENT or not isinstance(mismatch.place[-1], int)
    return PAGE in mismatch.place or "*" in mismatch.place


def _covers(heading: str, label: str) -> bool:
    """Says that a heading covers the steps with a label, as `GET /users/{id}` does those of `GET /users/me`."""
    if "{id}" not in heading:
        return heading in (label, EVERYWHERE)
    return bool(re.fullmatch(re.escape(heading).replace(re.escape("{id}"), "[^/]+"), label))


def _overlap(headings: list[str]) -> bool:
    """Says that one heading also covers the steps of another."""
    return any(wide != other and _covers(wide, other) for wide in headings if "{id}" in wide for other in headings)


def own_rule(mismatch: Mismatch) -> Rule | None:
    """Returns the rule that wins at a mismatch's very place, and not at a value round it."""
    rule = mismatch.rule
    return rule if rule and rule.where and rule.where.selects(mismatch.place) else None


def _may_have_a_rule(rules: Rules, place: Place) -> bool:
    """Says that some rule may select this place, or the same key in another item of its list. It errs towards yes."""
    names = [key.lower().removeprefix("@") for key in place if isinstance(key, str)]
    for rule in rules.all:
        where = rule.where
        if not where or where.request:
            continue
        ends_in_an_index = bool(where.segments) and isinstance(where.segments[-1].key, int)
        ends_alike = where.last_key == names[-1] or (ends_in_an_index and isinstance(place[-1], int))
        if where.selects(place) or (place[0] == where.part == "body" and ends_alike):
            return True
    return False
