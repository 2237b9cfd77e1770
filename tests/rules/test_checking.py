import json

import jsonschema
import pytest
import yaml

from samewire.model.errors import Unverified
from samewire.rules import check, schema
from samewire.rules.verbs import GRAMMAR, ON_HEADINGS, descriptions
from samewire.shipped import PRESETS


def test_every_shipped_file_is_valid_and_known_for_its_kind():
    said = check(sorted(PRESETS.rglob("*.yaml"))).splitlines()
    kinds = {line.partition(": valid")[0]: "redaction" in line.partition(": valid")[2] for line in said}
    assert (kinds[str(PRESETS / "redact.yaml")], kinds[str(PRESETS / "default.yaml")]) == (True, False)


def test_check_goes_on_to_the_next_file(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("everywhere:\n  x: ignor\n")
    with pytest.raises(Unverified, match=r"a:2:6: .*\n.*b:2:6: "):
        check([tmp_path / "a", tmp_path / "b"])


def test_the_shipped_schema_is_current():
    """`make verbs` writes it."""
    assert json.loads((PRESETS / "rules.schema.json").read_text()) == schema()


def test_the_schema_takes_what_the_parser_takes_and_underlines_slips():
    valid = jsonschema.Draft7Validator(schema()).is_valid
    verbs = [
        example for form in GRAMMAR if form.name not in ON_HEADINGS for example in descriptions()[form.name].examples
    ]
    assert valid({"include": ["mcp"], "POST /a/{id} -> 500": {"x": verbs, "y": "Within 3 s"}, "tool x": "skip"})
    assert valid(yaml.safe_load((PRESETS / "default.yaml").read_text()))
    assert valid({"accepted GET /a": {"$.a": ['removed, in "x" (once)', "as shown 42"], "$.b": "added any string"}})
    assert not valid({"accepted GET /a": {"$.a": "ignore"}})
    slips = [{"evrywhere": {}}, {"GET /a": "ignore"}, {"GET /a": {"x": "any uid"}}, {"tool x": {"status": "ignore"}}]
    assert not any(map(valid, slips))
