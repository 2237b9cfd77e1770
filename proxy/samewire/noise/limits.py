"""Decides how far a rule from old runs reaches.

A rule stands under an endpoint, but the old runs may have disagreed in only some of its steps. Is their agreement in
the others evidence, or chance? If the value was another in every run, and far from the rest, then it has so many
possibilities that runs do not agree by chance. The rule then says `where it varied`. If it has few, as a flag or a
small count has, the rule covers all the endpoint's steps, since an alarm there would be false sooner or later.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from samewire.baseline import InferredRule
from samewire.events import Event, Message, Response
from samewire.judge.plan import Plan
from samewire.judge.verdict.study import Observation
from samewire.model.places import BODY, STREAM, selector_for
from samewire.model.results import RuleLine
from samewire.noise.mismatches import Spot
from samewire.noise.variation import Treatment, Variation
from samewire.rules.literals import digest_of
from samewire.rules.verbs import WHERE_IT_VARIED

UNCHECKED = "its whole body varies between the runs, so only its status and headers are compared"
_FORGIVE_ANY_BODY = frozenset(("ignore", "any string", "any list", "any object"))


def limited(
    explained: Mapping[RuleLine, Variation], carried: list[RuleLine], varied_in_runs: Collection[Spot], plan: Plan
) -> tuple[list[RuleLine], tuple[InferredRule, ...]]:
    """Returns the lines for the rule file, and the baseline's entry for each. A line with `carry` has no limit."""
    lines, entries = list(carried), list(map(InferredRule.without_limit, carried))
    carried_spots = {(line.heading, line.selector) for line in carried}
    for line, variation in explained.items():
        spot = line.heading, line.selector
        is_carried = spot in carried_spots or variation.treatment is Treatment.CARRY
        has_limits = not (is_carried or variation.place in ((), STREAM) or variation.is_unsteady_write)
        has_steps = has_limits and _is_limited_to_steps(variation)
        has_values = has_limits and _is_limited_to_values(line, variation, spot in varied_in_runs)
        if has_steps or has_values:
            line = line._replace(verbs=(*line.verbs, WHERE_IT_VARIED))
        steps = frozenset(plan.step(number).id for number in variation.steps) if has_steps else None
        values = frozenset(map(digest_of, variation.recorded_values()) if has_values else ())
        own_verbs = tuple(verb for verb in line.verbs if verb not in variation.kept)
        lines.append(line)
        entries.append(InferredRule(*spot, own_verbs, steps, values))
    return lines, tuple(entries)


def _is_limited_to_steps(variation: Variation) -> bool:
    if variation.comes_and_goes:
        return variation.treatment is Treatment.WIDE
    # Short lists in other steps may have kept their order by chance.
    return variation.has_many_possible_values and not variation.is_reordered_list


def _is_limited_to_values(line: RuleLine, variation: Variation, varied_in_runs: bool) -> bool:
    """`varied_in_runs` is false if the old runs agreed, and only the recording differed from them."""
    if variation.comes_and_goes:  # another item or key may do so in the next run, but not just any part of a page
        return variation.place == BODY
    forgives_any_text = variation.treatment is Treatment.WIDE and "any boolean" not in line.verbs
    only_recording_reordered = variation.is_reordered_list and not varied_in_runs
    return variation.has_many_possible_values or forgives_any_text or only_recording_reordered


def unchecked_steps(
    baseline: Iterable[Event], plan: Plan, limits: Sequence[InferredRule], seen: Iterable[Observation]
) -> set[int]:
    """Returns the steps in which an inferred rule leaves nothing of the body to compare.

    The builds would agree there whatever the new one said, so such a step does not count as reproduced. `seen` are the
    mismatches between the old runs, before any rule was inferred for them.
    """
    wide = {
        limit.heading: limit
        for limit in limits
        if limit.selector == selector_for(BODY) and _FORGIVE_ANY_BODY.intersection(limit.verbs)
    }
    varied = {
        each.exchange: wide[each.label]
        for each in seen
        if each.label in wide and each.mismatch.place == BODY and each.exchange not in plan.calls
    }
    if not varied:
        return set()
    checked = set()
    for event in baseline:
        is_answer = isinstance(event, Response | Message) and event.sender == "daemon"
        if is_answer and event.exchange in varied and _is_checked(event, varied[event.exchange]):
            checked.add(event.exchange)
    return {step for exchange, step in plan.step_numbers().items() if exchange in varied and exchange not in checked}


def _is_checked(answer: Event, limit: InferredRule) -> bool:
    """A rule that is limited to one line of a text, or to one message of a stream, leaves the others to compare."""
    body = answer.digest or answer.body
    if not body or not limit.values:
        return False
    return digest_of(body) not in limit.values and digest_of(answer.document.tree) not in limit.values
