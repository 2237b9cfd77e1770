"""Writes the rules that accept some mismatches, as the reports offer them and `accept` saves them."""

import re
from collections.abc import Callable

from samewire.bodies.values import literal, type_of
from samewire.judge.comparison import Mismatch
from samewire.judge.values import ID_OR_TAG
from samewire.model.lazy import regex
from samewire.model.places import Place, selector_for
from samewire.model.results import RuleLine
from samewire.model.tags import MARK
from samewire.model.times import DAY, TIME_PATTERN, parse_time
from samewire.rules import Rule, Rules
from samewire.rules.headings import EVERYWHERE
from samewire.rules.verbs import AS_BEFORE, is_retyped

MAX_VERBS = 200  # a place with more different changes than this needs a wider rule than `accept` writes
_MANY_LABELS = 3  # a change in more endpoints than this is accepted everywhere
_TIME = regex(TIME_PATTERN)

Verbs = dict[str, None]  # an ordered set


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
            return "any order"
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

        return _TIME.sub(if_recent, ID_OR_TAG.sub(lambda found: "{secret}" if found[0][0] == "<" else "{id}", text))


def for_any_value(mismatch: Mismatch, exact_verb: str) -> str:
    """Returns the verb that accepts a whole difference: a key that came or went may have any value."""
    is_a_key = mismatch.change in ("added", "removed") and not mismatch.part
    return mismatch.change if is_a_key else exact_verb


class RuleDraft:
    """Collects the verbs that some mismatches need, by their place and their endpoint."""

    def __init__(self) -> None:
        self._verbs: dict[str, dict[str, Verbs]] = {}  # by selector and label
        self._headed: set[tuple[str, str]] = set()  # the selectors and labels that need a heading of their own
        self.places: dict[str, Place] = {}  # one place for each selector

    def add(self, label: str, mismatch: Mismatch, verb: str, *, only_here: bool = False) -> None:
        """Notes the verb that a mismatch needs. With `only_here`, it is never moved under `everywhere`."""
        selector, rule = selector_for(mismatch.place), own_rule(mismatch)
        self.places.setdefault(selector, mismatch.place)
        verbs = self._verbs.setdefault(selector, {}).setdefault(label, {})
        if len(verbs) <= MAX_VERBS:
            verbs[verb] = None
        if not rule and mismatch.rule and mismatch.rule.verb("exact"):
            verbs["exact"] = None  # any rule here would end the `exact` of the value round it
        # A line under `everywhere` would lose to a rule that has a heading.
        would_lose = rule and not all(part.covers.everywhere for part in rule.parts or (rule,))
        if only_here or would_lose or mismatch.change == "status":
            self._headed.add((selector, label))

    def lines(self, rules: Rules, others_need: Callable[[str], bool]) -> list[RuleLine]:
        """Returns the lines of a rule file, or none if a place needs too many verbs.

        Only one rule wins at a place. So a line also says `as before` where one of `rules` may stand already, or where
        `others_need` says of its selector that other differences need a rule there too.
        """
        lines = []
        for selector, place in self.places.items():
            by_heading = self._by_heading(selector)
            is_shared = others_need(selector) or _may_have_a_rule(rules, place) or _overlap(list(by_heading))
            kept = (AS_BEFORE,) if is_shared else ()
            for heading, verbs in by_heading.items():
                if len(verbs) > MAX_VERBS:
                    return []
                lines.append(RuleLine(heading, selector, (*verbs, *kept)))
        return lines

    def _by_heading(self, selector: str) -> dict[str, Verbs]:
        """Puts the verbs under their endpoints, or under `everywhere` if more than a few endpoints need them."""
        by_label = self._verbs[selector]
        headed = {label: verbs for label, verbs in by_label.items() if (selector, label) in self._headed}
        others = [verbs for label, verbs in by_label.items() if label not in headed]
        if len(others) <= _MANY_LABELS:
            return by_label
        return {EVERYWHERE: {verb: None for verbs in others for verb in verbs}, **headed}


def _overlap(headings: list[str]) -> bool:
    """Says that one heading also covers the steps of another, as `GET /users/{id}` does those of `GET /users/me`."""
    wide = [heading for heading in headings if "{id}" in heading]
    patterns = {heading: re.escape(heading).replace(re.escape("{id}"), "[^/]+") for heading in wide}
    return any(other != heading and re.fullmatch(patterns[heading], other) for heading in wide for other in headings)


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
