"""Decides how far an inferred rule reaches.

A rule stands under an endpoint, but the old runs may have disagreed in only some of its steps. Is their agreement in
the others evidence, or chance? If the value was another in every run, and far from the rest, then it has so many
possibilities that runs do not agree by chance. The rule is then limited to what varied. If it has few, as a flag or a
small count has, the rule covers all the endpoint's steps, since an alarm there would be false sooner or later.
"""

from collections.abc import Collection
from decimal import Decimal

from samewire.advice.noise import is_reordering, is_stopwatch
from samewire.advice.texts import common_start
from samewire.advice.variation import Remedy, Variation
from samewire.bodies.values import ABSENT, Tree, literal
from samewire.judge.evidence import SHORT_LIST, Limit, digest_of
from samewire.model.places import STREAM
from samewire.model.results import RuleLine
from samewire.model.shapes import is_plain_words
from samewire.rules.literals import number_of, text_of

_FAR = 10  # units of the last digit between three numbers; two must be that squared apart
_RANDOM_LENGTH = 4


def limit_for(line: RuleLine, variation: Variation, runs: int, *, runs_agreed: bool) -> Limit:
    """Returns the limit of an inferred line.

    `runs_agreed` says that only the recording differed.
    """
    if variation.remedy is Remedy.CARRY or variation.place in ((), STREAM):
        return no_limit(line)
    steps: frozenset[int] = frozenset()
    values: frozenset[str] = frozenset()
    if _comes_and_goes(variation):  # another item or key may do so in the next run, so it has no limit by value
        steps = frozenset(variation.steps if variation.remedy is Remedy.WIDE else ())
    elif is_wide_spread(variation, runs):
        values = _recorded_values(variation)
        # Short lists in other steps may have kept their order by chance.
        steps = frozenset(() if _is_list(variation) else variation.steps)
    elif _forgives_any_text(line, variation) or (runs_agreed and _is_list(variation)):
        values = _recorded_values(variation)
    verbs = tuple(verb for verb in line.verbs if verb not in variation.kept)
    return Limit(line.heading, line.selector, verbs, steps or None, values)


def no_limit(line: RuleLine) -> Limit:
    """Returns the entry for an inferred line that covers all its steps and values."""
    return Limit(line.heading, line.selector, line.verbs)


def _comes_and_goes(variation: Variation) -> bool:
    return any(sample.change in ("added", "removed") for sample in variation.samples)


def _is_list(variation: Variation) -> bool:
    return any(sample.change == "order" for sample in variation.samples)


def _forgives_any_text(line: RuleLine, variation: Variation) -> bool:
    return variation.remedy is Remedy.WIDE and "any boolean" not in line.verbs


def _recorded_values(variation: Variation) -> frozenset[str]:
    return frozenset(digest_of(next(iter(values.values()))) for values in variation.occurrences.values())


def is_wide_spread(variation: Variation, runs: int) -> bool:
    """Says whether a value has so many possibilities that runs do not agree on it by chance."""
    if is_stopwatch(variation.place):  # a cold start can spread what is otherwise 0 or 1
        return False
    if any(is_reordering(sample) and not isinstance(sample.old, list) for sample in variation.samples):
        return False
    return all(len(values) >= min(runs, 3) and _are_far(values.values()) for values in variation.occurrences.values())


def _are_far(values: Collection[Tree]) -> bool:
    if all(isinstance(value, list) for value in values):
        return all(len(value) > SHORT_LIST for value in values)
    parts = _differing_parts([text_of(value) or literal(value) for value in values if value is not ABSENT])
    numbers = [number for part in parts if (number := number_of(part)) is not None]
    if len(numbers) < len(values):
        return all(len(part) >= _RANDOM_LENGTH for part in parts) and not all(map(is_plain_words, parts))
    last_digit = Decimal(1).scaleb(-min(max(len(part.partition(".")[2]) for part in parts), 20))
    return float(max(numbers)) - float(min(numbers)) >= float(last_digit) * (_FAR if len(values) > 2 else _FAR**2)


def _differing_parts(texts: list[str]) -> list[str]:
    """Cuts off what all the texts begin and end with, but not a part of a number."""
    start = len(common_start(texts).rstrip("0123456789."))
    end = len(common_start([text[start:][::-1] for text in texts]).rstrip("0123456789."))
    return [text[start : len(text) - end] for text in texts]
