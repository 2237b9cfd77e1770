"""Is a file valid? For `samewire check`, and as a JSON Schema for editors."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from samewire.model.errors import Unverified
from samewire.model.places import WHOLE
from samewire.rules.documents import Document, entries, gather
from samewire.rules.headings import EVERYWHERE, FORMS, LABELS
from samewire.rules.loader import load_rules
from samewire.rules.redaction import VERBS as REDACTION_VERBS
from samewire.rules.redaction import load_redaction
from samewire.rules.selectors import WHOLE_CALL
from samewire.rules.verbs import GRAMMAR, ON_HEADINGS


def check(files: Sequence[Path]) -> str:
    """A line for each file. Raises Unverified with the mistakes of all of them."""
    lines, mistakes = [], []
    for file in map(Path, files):
        documents = gather([Document(file)])
        values = [str(entry.value.value).lower() for document in documents for entry in entries(document)]
        redacts = 2 * sum(value in REDACTION_VERBS for value in values) > len(values)
        try:
            (load_redaction if redacts else load_rules)([file])
        except Unverified as error:
            mistakes += str(error).splitlines()
        count = sum(bool(entry.value.value) for entry in entries(documents[-1]))
        lines.append(f"{file}: valid, {count} {'redaction ' * redacts}rule{'s' * (count != 1)}")
    if mistakes:
        raise Unverified("\n".join(dict.fromkeys(mistakes)))
    return "\n".join(lines)


def _any_case(pattern: str) -> str:
    """A schema's pattern has no flags."""
    return re.sub(r"\\.|([a-z])", lambda found: f"[{found[1].upper()}{found[1]}]" if found[1] else found[0], pattern)


def _verbs(*, on_headings: bool) -> dict[str, Any]:
    forms = [form for form in GRAMMAR if (form.name in ON_HEADINGS) == on_headings]
    pattern = "|".join(form.name.replace(" ", " +") + form.syntax for form in forms)
    offered = [{"const": example, "description": form.meaning} for form in forms for example in form.examples]
    return {"type": "string", "anyOf": [*offered, {"pattern": f"^(?:{_any_case(pattern)})$"}]}


def schema() -> dict[str, Any]:
    """It knows headings and verbs. Only `check` also reads patterns and JSONPaths."""
    verb, on_heading, rule, section = ({"$ref": f"#/definitions/{name}"} for name in ("verb", "own", "rule", "section"))
    heading = _any_case(rf"^(?:{EVERYWHERE}|(?:{'|'.join(LABELS)}) +\S+|(?:call +)?[\w-]+ +[/*]\S*)(?: *-> *\d{{3}})?$")
    selectors = {**dict.fromkeys(WHOLE.values(), rule), WHOLE_CALL: on_heading, "status": False, "body": False}
    names = {"type": ["string", "array"], "items": {"type": "string"}}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "samewire rules",
        "description": f"Anything not listed must be equal. A heading is {FORMS}.",
        "type": ["object", "null"],
        "properties": {"include": {"description": "Presets or paths, loaded first.", **names}, EVERYWHERE: section},
        "patternProperties": {heading: section},
        "additionalProperties": False,
        "definitions": {
            "verb": _verbs(on_headings=False),
            "own": _verbs(on_headings=True),
            "rule": {"anyOf": [verb, {"type": "array", "items": verb, "minItems": 1}]},
            "section": {
                "anyOf": [
                    {"type": ["object", "null"], "properties": selectors, "additionalProperties": rule},
                    on_heading,
                ]
            },
        },
    }
