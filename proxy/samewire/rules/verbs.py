"""What a rule says. `GRAMMAR` is the one table behind the parser, its suggestions and the JSON Schema.

Only `ignore`, `added` and `removed` forgive a missing value. All other verbs that forgive need both sides to fit.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from samewire.bodies.values import ABSENT, Tree, type_of
from samewire.model import shapes, tags, times
from samewire.model.errors import did_you_mean
from samewire.rules.literals import Literal, number_of, split_change, text_of
from samewire.rules.patterns import Pattern

Test = Callable[[Tree, Tree], bool]
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def _seconds(value: Tree) -> float | None:
    text = text_of(value)
    moment = text and (times.parse_time(text) or times.parse_epoch(text))
    return moment.seconds if moment else None


def _hidden(value: Tree, shape: str) -> bool:
    return isinstance(value, str) and bool(tags.TAG.fullmatch(value)) and tags.parse_tag(value).shape == shape


TYPES: dict[str, Callable[[Tree], bool]] = {
    "number": lambda value: number_of(value) is not None or _hidden(value, "number"),
    "integer": lambda value: (number := number_of(value)) is not None and number == number.to_integral_value(),
    "string": lambda value: isinstance(value, str),
    "boolean": lambda value: isinstance(value, bool) or value in ("true", "false"),
    "uuid": lambda value: (isinstance(value, str) and bool(shapes.UUID.fullmatch(value))) or _hidden(value, "uuid"),
    "time": lambda value: _seconds(value) is not None,
    "list": lambda value: isinstance(value, list),
    "object": lambda value: isinstance(value, dict),
}


def _both(fits: Callable[[Tree], bool]) -> Test:
    return lambda old, new: type_of(old) == type_of(new) and fits(old) and fits(new)


def _matches(argument: str) -> Test:
    pattern = Pattern(argument)
    return _both(lambda value: (text := text_of(value)) is not None and pattern.fits(text))


def _within(argument: str) -> Test:
    unit = argument.lstrip("0123456789.")
    limit, unit = Decimal(argument.removesuffix(unit)), unit.strip().lower()

    def close(old: Tree, new: Tree) -> bool:
        if unit in _UNITS:
            then, now = _seconds(old), _seconds(new)
            return then is not None and now is not None and abs(then - now) <= float(limit) * _UNITS[unit]
        before, after = number_of(old), number_of(new)
        if before is None or after is None:
            return False
        try:
            return abs(before - after) <= (abs(before) * limit / 100 if unit else limit)
        except ArithmeticError:
            return False

    return lambda old, new: type_of(old) == type_of(new) and close(old, new)


def _added(argument: str) -> Test:
    value = Literal(argument) if argument else None
    return lambda old, new: old is ABSENT and (not value or value.fits(new, among_strings=True))


def _removed(argument: str) -> Test:
    added = _added(argument)
    return lambda old, new: added(new, old)


def _messages_with(argument: str) -> Test:
    value = Literal(argument)
    return lambda old, new: (old is ABSENT or new is ABSENT) and value.is_in(new if old is ABSENT else old)


def _becomes(argument: str) -> Test:
    after, before = split_change(argument)

    def changed(old: Tree, new: Tree) -> bool:
        strings = isinstance(old, str) and isinstance(new, str)
        return before.fits(old, among_strings=strings) and after.fits(new, among_strings=strings)

    return changed


class Form(NamedTuple):
    name: str
    syntax: str  # of what follows the name; its group is the argument. Also valid in JavaScript, for the schema
    examples: tuple[str, ...]
    meaning: str
    test: Callable[[str], Test] | None = None  # none for a verb that the judge applies itself


GRAMMAR = (
    Form("ignore", "", ("ignore",), "Anything, or nothing, may stand here.", lambda _: lambda old, new: True),
    Form("ignore messages", " +with +(.+)", ('ignore messages with {"type":"ping"}',),
         "Messages of a stream that hold this are neither awaited nor compared.", _messages_with),
    Form("any order", r"(?: +by +(.+))?", ("any order", "any order by id"), "The same items, in any order."),
    Form("any count", "", ("any count",), "The daemon may make this call any number of times."),
    Form("any", rf" +({'|'.join(TYPES)})", tuple(f"any {name}" for name in TYPES),
         "Both values are of this type.", lambda name: _both(TYPES[name.lower()])),
    Form("matches", " +(.+)", ("matches ORD-[0-9]+",), "Both whole values match the pattern.", _matches),
    Form("mask", " +(.+)", ("mask took [0-9]+ ms",), "The text is equal outside what the pattern matches."),
    Form("within", r" +([0-9]*\.?[0-9]+ ?(?:%|ms|s|m|h|d)?)", ("within 0.01", "within 5%", "within 30s"),
         "The numbers, or the times, are this close.", _within),
    Form("carry", r"(?: +as +([\w-]+))?", ("carry", "carry as order"), "Later requests use the candidate's value."),
    Form("exact", "", ("exact",), "No binding or clock explains a difference here."),
    Form("added", "(?: +(.+))?", ("added",), "Only the candidate has it.", _added),
    Form("removed", "(?: +(.+))?", ("removed",), "Only the capture has it.", _removed),
    Form("becomes", " +(.+)", ("becomes NEW from OLD",), "Just this change is intended.", _becomes),
    Form("skip", "", ("skip",), "These steps are never sent."),
)  # fmt: skip
ON_HEADINGS = ("skip", "any count")


@dataclass(frozen=True, eq=False)
class Verb:
    name: str
    argument: str
    text: str
    test: Test | None = None
    mask: Pattern | None = None


def parse_verb(text: str) -> Verb:
    """Raises ValueError, in words for the file's author."""
    for form in GRAMMAR:
        if found := re.fullmatch(form.name.replace(" ", " +") + form.syntax, text, re.I | re.S):
            argument = found[1] if found.lastindex else ""
            mask = Pattern(argument) if form.name == "mask" else None
            return Verb(form.name, argument, text, form.test(argument) if form.test else None, mask)
    first, _, rest = text.partition(" ")
    examples = [example for form in GRAMMAR for example in form.examples]
    hint = did_you_mean(text, examples)
    if named := next((form for form in GRAMMAR if form.name == first.lower() != "any"), None):
        hint = "; write it like " + " or ".join(f"'{example}'" for example in named.examples)
    elif first.lower() != "any" and (verb := did_you_mean(first, (form.name for form in GRAMMAR))):
        hint = f"{verb[:-2]} {rest}'?" if rest else verb
    raise ValueError(f"unknown rule '{text}'" + (hint or f"; the rules are {', '.join(f.name for f in GRAMMAR)}"))
