"""Patterns for time that has passed, or is to come: `3 minutes ago`, `in 2 hours`, `5m`, and a page's `3ms`.

Unlike a date, these cannot be checked against the clock. Only a rule forgives them, and names them by a placeholder.
The patterns are valid for both `re` and RE2.
"""

import re
from collections.abc import Collection

# Each unit, with the words that stand for an amount of it in the past and in the future.
_UNITS = {
    "seconds": ("s(?:ec(?:ond)?s?)?", "(?:a moment|moments|seconds) ago", "in a moment"),
    "minutes": ("m(?:in(?:ute)?s?)?", "minutes ago", "soon"),
    "hours": ("h(?:(?:ou)?rs?)?", "today", "today"),
    "days": ("d(?:ays?)?", "yesterday", "tomorrow"),
    "weeks": ("w(?:ks?|eeks?)?", "last week", "next week"),
    "months": ("mo(?:s|nths?)?", "last month", "next month"),
    "years": ("y(?:rs?|ears?)?", "last year", "next year"),
}
_TENSES = ("{%s ago}", "{in %s}", "{%s}")


def _patterns_up_to(largest: int) -> tuple[str, ...]:
    """Returns a pattern for each of the tenses, in the first few units."""
    units, past, future = map("|".join, zip(*list(_UNITS.values())[: largest + 1], strict=True))
    amount = f"(?:[0-9]{{1,4}} ?|(?i:half an?|an?|one|a few|several) )(?:{units})"
    span = f"(?i:(?:about|almost|over|less than) )?{amount}(?:(?:,| and)? ?{amount}){{0,3}}"
    forms = f"{span} ago|(?i:{past})", f"(?i:in) {span}|{span} from now|(?i:{future})", span
    return tuple(rf"(?:\b(?:{form}|(?i:(?:just |right )?now))\b)".replace(" ", "[ \xa0]") for form in forms)


# `{hours ago}` stands for any past time in hours or in a smaller unit.
PLACEHOLDERS = {
    tense % unit: pattern
    for index, unit in enumerate(_UNITS)
    for tense, pattern in zip(_TENSES, _patterns_up_to(index), strict=True)
}
PLACEHOLDERS["{duration}"] = r"(?:[0-9]+(?:[.,][0-9]+)? ?(?:[mnuµμ]s|s|secs?|seconds?)\b)"
WITH_A_TENSE = f"{PLACEHOLDERS['{years ago}']}|{PLACEHOLDERS['{in years}']}"
RELATIVE_TIME = f"{WITH_A_TENSE}|{PLACEHOLDERS['{years}']}"


def placeholder_for(values: Collection[str]) -> str:
    """Returns one for times of one tense, if any: `{hours ago}` for minutes, since a later run may reach hours."""
    units = list(_UNITS)
    for unit, following in zip(units, [*units[1:], units[-1]], strict=True):
        for tense in _TENSES:
            if all(re.fullmatch(PLACEHOLDERS[tense % unit], value) for value in values):
                return tense % following
    return ""
