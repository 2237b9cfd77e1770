"""What the runs of the old build have shown about a baseline. It is the `evidence` in the baseline's header.

It names steps by their ids, which stay when a baseline is sliced, merged or promoted. To add a key, give `Evidence` a
field with a default: a frozenset, a tuple or a dictionary. It is then joined and passed on without more code.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from samewire.capture import Header
from samewire.model.errors import Unverified
from samewire.model.results import RuleLine
from samewire.rules import Rule, Rules
from samewire.rules.verbs import WHERE_IT_VARIED


def step_id(baseline: str, number: int) -> str:
    """Returns an id such as `3fa9c1-12`: the name of the baseline that first held the step, and its number there."""
    return f"{baseline}-{number}"


class InferredRule(msgspec.Struct, frozen=True, omit_defaults=True):
    """A line that `compare` wrote for noise, and where that noise was seen."""

    heading: str
    selector: str
    verbs: tuple[str, ...]
    steps: frozenset[str] | None = None  # the ids of the only steps in which the line applies; None for all
    values: frozenset[str] = frozenset()  # if any, the digests of the only recorded values that it forgives

    @staticmethod
    def without_limit(line: RuleLine) -> "InferredRule":
        return InferredRule(line.heading, line.selector, line.verbs)

    def is_in(self, rule: Rule) -> bool:
        """Says whether a rule still has this line. One whose verbs somebody has edited is that person's own."""
        same_place = (rule.heading, rule.selector) == (self.heading, self.selector)
        return same_place and set(self.verbs) <= {verb.text for verb in rule.verbs}


class Instability(msgspec.Struct, frozen=True, omit_defaults=True):
    """How the old runs departed from each other in one step."""

    why: str
    endings: frozenset[str] = frozenset()  # those between which they changed, such as `2xx`; none if all ended alike


class Evidence(msgspec.Struct, frozen=True, omit_defaults=True):
    runs: dict[str, int] = {}  # how often the old build ran, by the baseline's name; empty for a plain recording
    reproduced: float = 0.0  # percent
    lost: dict[str, str] = {}  # by step id: why the old build did not reproduce the step
    unstable: dict[str, Instability] = {}  # by step id
    causes: dict[str, list[str]] = {}  # by step id: what may have lost it. Reports show this for the first
    # These values were the same in every run, so no other may stand for them:
    ids: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()  # ids without a pattern of their own, such as `aK3x9Zq1`
    secrets: frozenset[str] = frozenset()  # the ids of tags that only the key of that `compare` gives again
    # These were not. All other ETags, and all other times that are far from now, must stay as they are:
    fresh_etags: frozenset[str] = frozenset()
    moved_times: frozenset[str] = frozenset()
    limits: tuple[InferredRule, ...] = ()
    checkouts: frozenset[str] = frozenset()  # the temporary folders in which it ran, and which it may show
    probe_notes: tuple[str, ...] = ()  # what `--probe` could not try, and why
    rare: dict[str, RuleLine] = {}  # by the key or spot of a `Symptom`: the noise that only confirming showed

    @staticmethod
    def of(headers: Iterable[Header]) -> "Evidence":
        """Returns all that some headers know. A capture that was joined from several has a header for each."""
        joined = Evidence()
        for header in headers:
            try:
                joined = joined.joined_with(msgspec.convert(header.evidence, Evidence))
            except msgspec.ValidationError:
                raise Unverified("the field 'evidence' in the capture's header is damaged") from None
        return joined

    def joined_with(self, other: "Evidence") -> "Evidence":
        """Returns what both know. Where they have the same key in a dictionary, the other's value stands."""
        if not self.runs or not other.runs:
            return self if self.runs else other
        fields: dict[str, Any] = {}
        for name, ours in msgspec.structs.asdict(self).items():
            theirs = getattr(other, name)
            if name == "reproduced":
                fields[name] = min(ours, theirs)
            elif isinstance(ours, tuple):
                fields[name] = tuple(dict.fromkeys(ours + theirs))
            else:
                fields[name] = ours | theirs
        return Evidence(**fields)

    def replace(self, **changes: Any) -> "Evidence":
        return msgspec.structs.replace(self, **changes)

    def stored(self) -> dict[str, Any]:
        """Returns the evidence as a header holds it."""
        fields: dict[str, Any] = msgspec.to_builtins(self, order="deterministic")
        return fields

    def was_repeated(self, step: str) -> bool:
        """Says whether the old build answered the step with this id more than once. One run shows no agreement."""
        return self.runs.get(step.rpartition("-")[0], 0) > 1

    def holds_etag(self, step: str, recorded: str) -> bool:
        """Says whether every old run gave this ETag, so that the candidate must give it too."""
        return self.was_repeated(step) and recorded not in self.fresh_etags

    def holds_time(self, step: str, recorded: str) -> bool:
        """Says whether every old run gave this time, so that it must not move with the clock."""
        return self.was_repeated(step) and recorded not in self.moved_times

    def applied_to(self, rules: Rules) -> Rules:
        """Returns the rules with the inferred ones marked, and kept to the steps and values that varied."""
        if not self.runs:
            return rules
        by_place: dict[tuple[str, str], list[InferredRule]] = {}
        for inferred in self.limits:
            by_place.setdefault((inferred.heading, inferred.selector), []).append(inferred)
        return Rules([_limited(rule, by_place) for rule in rules.all] + rules.accepted)


def _limited(rule: Rule, by_place: Mapping[tuple[str, str], list[InferredRule]]) -> Rule:
    """Returns one rule as the evidence limits it. In merged baselines, each may have seen its place vary."""
    seen = [each for each in by_place.get((rule.heading, rule.selector), []) if each.is_in(rule)]
    if not seen:
        return replace(rule, steps=frozenset()) if rule.verb(WHERE_IT_VARIED) else rule
    rule = replace(rule, inferred=True)
    if steps := [each.steps for each in seen if each.steps is not None]:
        rule = replace(rule, steps=frozenset().union(*steps))
    if values := [each.values for each in seen if each.values]:
        rule = rule.for_values(frozenset().union(*values), seen[0].verbs)
    return rule
