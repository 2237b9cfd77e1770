"""The JSON Schema of rule files, with which an editor completes and underlines.

It knows headings and verbs. Only `samewire check` also reads patterns and JSONPaths.
"""

import re
from typing import Any

from samewire.model.places import WHOLE
from samewire.rules.files import DEFINITION, MERGE_KEY
from samewire.rules.headings import ACCEPTED, EVERYWHERE, FORMS, LABEL_KINDS, START_UP
from samewire.rules.selectors import WHOLE_CALL
from samewire.rules.verbs import ACCEPTED_VERBS, GRAMMAR, ON_HEADINGS, descriptions


def schema() -> dict[str, Any]:
    verb, on_heading, rule, section = ({"$ref": f"#/definitions/{name}"} for name in ("verb", "own", "rule", "section"))
    label, endpoint = rf"(?:{'|'.join(LABEL_KINDS)}) +\S+", r"(?:call +)?[\w-]+ +[/*]\S*"
    heading = _any_case(rf"^(?:{EVERYWHERE}|{START_UP}|{label}|{endpoint})(?: *-> *\d{{3}})?$")
    selectors = {**dict.fromkeys(WHOLE.values(), rule), WHOLE_CALL: on_heading, "status": False, "body": False}
    lines = {"type": ["object", "null"], "properties": {**selectors, MERGE_KEY: True}, "additionalProperties": rule}
    change = {"type": "string", "pattern": rf"^(?:{'|'.join(ACCEPTED_VERBS)})\b"}
    one_or_more = {"anyOf": [change, {"type": "array", "items": change}]}
    changes = {"type": ["object", "null"], "additionalProperties": one_or_more}
    names = {"type": ["string", "array"], "items": {"type": "string"}}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "samewire rules",
        "description": f"Anything not listed must be equal. A heading is {FORMS}.",
        "type": ["object", "null"],
        "properties": {"include": {"description": "Presets or paths, loaded first.", **names}, EVERYWHERE: section},
        "patternProperties": {heading: section, _any_case(f"^{ACCEPTED} +[^/*]"): changes, f"^{DEFINITION}$": True},
        "additionalProperties": False,
        "definitions": {
            "verb": _verbs(on_headings=False),
            "own": _verbs(on_headings=True),
            "rule": {"anyOf": [verb, {"type": "array", "items": rule, "minItems": 1}]},
            "section": {"anyOf": [lines, on_heading]},
        },
    }


def _verbs(*, on_headings: bool) -> dict[str, Any]:
    """Returns the schema of a verb. Its examples are what the editor offers."""
    forms = [form for form in GRAMMAR if (form.name in ON_HEADINGS) == on_headings]
    offered = []
    for form in forms:
        described = descriptions()[form.name]
        offered += [{"const": example, "description": described.meaning} for example in described.examples]
    pattern = "|".join(form.pattern for form in forms)
    return {"type": "string", "anyOf": [*offered, {"pattern": f"^(?:{_any_case(pattern)})$"}]}


def _any_case(pattern: str) -> str:
    """Lets each letter of a pattern match in either case, because a schema's pattern has no flags."""
    return re.sub(r"\\.|([a-z])", lambda found: f"[{found[1].upper()}{found[1]}]" if found[1] else found[0], pattern)
