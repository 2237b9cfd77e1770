"""What a rule says. To add a verb, give it a row in `GRAMMAR` and its description in `verbs.yaml`.

Only `ignore`, `added` and `removed` forgive a missing value. All other verbs that forgive need both sides to fit.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import yaml

from samewire.bodies.values import ABSENT, Tree, literal, type_of
from samewire.model import shapes, tags, times
from samewire.model.errors import closest, did_you_mean
from samewire.rules.limits import LIMITS, RUNS, Limits, numbers_in, split_limits
from samewire.rules.literals import Literal, number_of, split_change, text_of
from samewire.rules.patterns import Pattern

Test = Callable[[Tree, Tree], bool]  # says whether the change from the recorded value to the candidate's is forgiven
AS_BEFORE = "as before"  # `Scope` applies it, by joining the rule to the one that it hides
WHERE_IT_VARIED = "where it varied"  # the evidence of a baseline applies it
REORDERED = "reordered"
AS_SHOWN = "as shown"  # only under an `accepted` heading

_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def _seconds(value: Tree) -> float | None:
    """Returns the moment that a value names, or None if it is no time."""
    text = text_of(value)
    if not text:
        return None
    moment = times.parse_time(text) or times.parse_epoch(text)
    return moment.seconds if moment else None


def _is_tag_of(value: Tree, shape: str) -> bool:
    """Says that a value is a redacted secret which had this shape."""
    return isinstance(value, str) and bool(tags.TAG.fullmatch(value)) and tags.parse_tag(value).shape == shape


def _is_integer(value: Tree) -> bool:
    number = number_of(value)
    return number is not None and number == number.to_integral_value()


def _is_uuid(value: Tree) -> bool:
    return isinstance(value, str) and (bool(shapes.UUID.fullmatch(value)) or _is_tag_of(value, "uuid"))


TYPES: dict[str, Callable[[Tree], bool]] = {
    "number": lambda value: number_of(value) is not None or _is_tag_of(value, "number"),
    "integer": _is_integer,
    "string": lambda value: isinstance(value, str),
    "boolean": lambda value: isinstance(value, bool) or value in ("true", "false"),
    "uuid": _is_uuid,
    "time": lambda value: _seconds(value) is not None,
    "list": lambda value: isinstance(value, list),
    "object": lambda value: isinstance(value, dict),
}


# Each function from here to `GRAMMAR` takes a verb's argument, and returns the verb's test.


def _ignore(_: str) -> Test:
    return lambda old, new: True


def _any(type_name: str) -> Test:
    fits = TYPES[type_name.lower()]
    return lambda old, new: type_of(old) == type_of(new) and fits(old) and fits(new)


def _matches(argument: str) -> Test:
    pattern = Pattern(argument)

    def fits(value: Tree) -> bool:
        text = text_of(value)
        return text is not None and pattern.fits(text)

    return lambda old, new: type_of(old) == type_of(new) and fits(old) and fits(new)


def _within(argument: str) -> Test:
    suffix = argument.lstrip("0123456789.")
    limit, unit = Decimal(argument.removesuffix(suffix)), suffix.strip().lower()

    def times_are_close(old: Tree, new: Tree) -> bool:
        then, now = _seconds(old), _seconds(new)
        return then is not None and now is not None and abs(then - now) <= float(limit) * _SECONDS_IN[unit]

    def numbers_are_close(old: Tree, new: Tree) -> bool:
        before, after = number_of(old), number_of(new)
        if before is None or after is None:
            return False
        try:
            return abs(before - after) <= (abs(before) * limit / 100 if unit == "%" else limit)
        except ArithmeticError:
            return False

    are_close = times_are_close if unit in _SECONDS_IN else numbers_are_close
    return lambda old, new: type_of(old) == type_of(new) and are_close(old, new)


def _added(argument: str) -> Test:
    value = Literal(argument) if argument else None
    return lambda old, new: old is ABSENT and (not value or value.fits(new, among_strings=True))


def _removed(argument: str) -> Test:
    added = _added(argument)
    return lambda old, new: added(new, old)


def _ignore_messages(argument: str) -> Test:
    value = Literal(argument)
    return lambda old, new: (old is ABSENT or new is ABSENT) and value.names(new if old is ABSENT else old)


def _ignore_rows(argument: str) -> Test:
    """A row that only one side wrote is `{"inserted": ROW}` or `{"deleted": ROW}`. The value may name either level."""
    value = Literal(argument)

    def fits(change: Tree) -> bool:
        return isinstance(change, dict) and any(map(value.is_in, (change, *change.values())))

    return lambda old, new: (old is ABSENT and fits(new)) or (new is ABSENT and fits(old))


def _becomes(argument: str) -> Test:
    after, before = split_change(argument)

    def changed(old: Tree, new: Tree) -> bool:
        strings = isinstance(old, str) and isinstance(new, str)
        return before.fits(old, among_strings=strings) and after.fits(new, among_strings=strings)

    return changed


def _now_a(type_name: str) -> Test:
    return lambda old, new: type_of(new) == type_name.lower() and is_retyped(old, new)


def is_retyped(old: Tree, new: Tree) -> bool:
    """Says that one value is a number or a boolean, and the other is the same value as a string."""
    text, other = (old, new) if isinstance(old, str) else (new, old)
    if not isinstance(text, str) or type_of(other) not in ("number", "boolean"):
        return False
    return text == literal(other) or (number_of(text) is not None and number_of(text) == number_of(other))


class Form(NamedTuple):
    """The syntax of one verb, and what it forgives."""

    name: str
    syntax: str = ""  # a pattern for what follows the name, whose group is the argument
    make_test: Callable[[str], Test] | None = None  # None for a verb that the judge applies itself

    @property
    def pattern(self) -> str:
        """A pattern for the whole verb. The schema holds it too, so it must also be valid in JavaScript."""
        limits = f"(?:{LIMITS})?" if self.name in INTENDED_CHANGES else ""
        return self.name.replace(" ", " +") + self.syntax + limits


GRAMMAR = (
    Form("ignore", "", _ignore),
    Form("ignore messages", " +with +(.+)", _ignore_messages),
    Form("ignore rows", " +with +(.+)", _ignore_rows),
    Form("any order", "(?: +by +(.+))?"),
    Form("any count"),
    Form("any", f" +({'|'.join(TYPES)})", _any),
    Form("matches", " +(.+)", _matches),
    Form("mask", " +(.+)"),
    Form("within", r" +([0-9]*\.?[0-9]+ ?(?:%|ms|s|m|h|d)?)", _within),
    Form("carry", r"(?: +as +([\w-]+))?"),
    Form("exact"),
    Form("added", "(?: +(.+))?", _added),
    Form("removed", "(?: +(.+))?", _removed),
    Form("becomes", " +(.+)", _becomes),
    Form("now a", " +(string|number|boolean)", _now_a),
    Form(REORDERED, f" +({RUNS})"),
    Form(AS_SHOWN, " +(.+)"),
    Form(AS_BEFORE),
    Form(WHERE_IT_VARIED),
    Form("skip"),
)

# The groups of verbs that other parts ask for. A new verb joins those that describe it.
ABOUT_THE_LINE = (AS_BEFORE, WHERE_IT_VARIED)  # forgive nothing themselves
ON_HEADINGS = ("skip", "any count")  # stand right after a heading, with no selector
ASKS_FOR_A_FIT = ("any", "matches", "mask", "within")  # forgive only if the recorded value fits too
LOOSENING = ("ignore", *ASKS_FOR_A_FIT)  # a value under one of these does not count as checked
FOR_ONE_VALUE = ("added", "removed", "becomes")  # on an item of a list, these say nothing of the other items
INTENDED_CHANGES = (*FOR_ONE_VALUE, "now a", REORDERED)  # are no longer needed once the change is in the baseline
ACCEPTED_VERBS = (*INTENDED_CHANGES, AS_SHOWN)  # may stand under an `accepted` heading
# Under these, the value still helps to pair items.
KEEPING_THE_VALUE = ("exact", "any order", REORDERED, "mask", "carry", WHERE_IT_VARIED)


@dataclass(frozen=True, eq=False)
class Verb:
    """One thing that a rule says, such as `within 0.01`."""

    name: str
    argument: str
    text: str  # as the file has it
    test: Test | None = None
    mask: Pattern | None = None
    limits: Limits | None = None

    def names_order(self, indexes: list[int]) -> bool:
        """Says that this is `reordered`, with just these indexes."""
        return self.name == REORDERED and indexes == list(islice(numbers_in(self.argument), len(indexes) + 1))


def parse_verb(text: str) -> Verb:
    """Reads one verb. Raises ValueError, in words for the file's author."""
    bare, limits = split_limits(text)
    for form in GRAMMAR:
        takes_limits = form.name in INTENDED_CHANGES
        if found := re.fullmatch(form.pattern, bare if takes_limits else text, re.IGNORECASE | re.DOTALL):
            argument = found[1] if found.lastindex else ""
            test = form.make_test(argument) if form.make_test else None
            mask = Pattern(argument) if form.name == "mask" else None
            return Verb(form.name, argument, text, test, mask, limits if takes_limits else None)
    raise ValueError(f"unknown rule '{text}'{_suggestion(text)}")


def parse_accepted(text: str) -> Verb:
    """Reads a verb under an `accepted` heading. Its argument is all its words, which are only ever looked up."""
    bare, limits = split_limits(text)
    for name in ACCEPTED_VERBS:
        if re.match(rf"{name}\b", bare):
            return Verb(name, bare, text, limits=limits)
    raise ValueError(f"'{text}' is no change that `accept` writes; put it under a heading without 'accepted'")


def _suggestion(text: str) -> str:
    """Guesses what was meant: a verb with another argument, a misspelt verb, or one of the examples."""
    described = descriptions()
    first, _, rest = text.partition(" ")
    if first.lower() != "any":  # three verbs begin with that word
        if first.lower() in described:
            return "; write it like " + " or ".join(f"'{example}'" for example in described[first.lower()].examples)
        if name := closest(first, described):
            meant = f"{name} {rest}".strip()
            return f"; did you mean '{meant}'?"
    examples = [example for each in described.values() for example in each.examples]
    return did_you_mean(text, examples) or f"; the rules are {', '.join(described)}"


class Description(NamedTuple):
    """The words about a verb, which `verbs.yaml` holds so that they can be edited without reading Python."""

    written: list[str]
    examples: list[str]
    meaning: str


@cache
def descriptions() -> dict[str, Description]:
    """Returns the description of each verb by its name."""
    text = Path(__file__).with_name("verbs.yaml").read_text(encoding="utf-8")
    return {name: Description(**fields) for name, fields in yaml.load(text, yaml.BaseLoader).items()}
