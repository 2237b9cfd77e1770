import pytest

from samewire.bodies.jsons import tree
from samewire.bodies.values import ABSENT
from samewire.rules.verbs import GRAMMAR, descriptions, parse_verb

ID = "0b9c1d52-7f0e-4c55-9a31-6d2f8e4b7a10"
CASES = [
    ("ignore", "1", "", True),
    ("any number", "1", "2.5", True),
    ("ANY  Number", '"1"', '"2"', True),
    ("any number", "1", '"2"', False),
    ("any number", "1", "", False),
    ("any number", "1", "true", False),
    ("any integer", "1", "2.5", False),
    ("any string", '"a"', "null", False),
    ("any boolean", "true", "false", True),
    ("any uuid", f'"{ID}"', '"undefined"', False),
    ("any time", '"2020-01-01T00:00:00Z"', '"2031-05-06T01:02:03Z"', True),
    ("any time", '"2020-01-01T00:00:00Z"', '"soon"', False),
    ("matches ORD-[0-9]{3}", '"ORD-120"', '"ORD-877"', True),
    ("matches ORD-[0-9]{3}", '"ORD-120"', '"ORD-877-x"', False),
    ("matches ORD-[0-9]{3}", '"other"', '"ORD-877"', False),
    ("matches a.*", '"a"', '"\\udc80"', False),
    ("matches (a+)+b", '"ab"', '"' + "a" * 5000 + '"', False),
    ("within 0.01", "0.30", "0.31", True),
    ("within 0.01", "0.30", "0.32", False),
    ("within 0.01", "0.30", '"0.30"', False),
    ("within 1", "1", "NaN", False),
    ("within 1", "9e999999", "-9e999999", False),
    ("within 5%", "-200", "-210", True),
    ("within 5%", "200", "211", False),
    ("within 30s", '"2020-01-01T00:00:00Z"', '"2020-01-01T01:00:30+01:00"', True),
    ("within 30s", "1700000000000", "1700000031000", False),
    ("added", "", "null", True),
    ("added", "1", "2", False),
    ("removed", "", "1", False),
    ('removed {"id": "{id}", "n": 1.0}', f'{{"n": 1, "id": "{ID}"}}', "", True),
    ('removed {"id": "{id}"}', f'{{"n": 1, "id": "{ID}"}}', "", False),
    ('added {"{id}": [true]}', "", f'{{"{ID}": [true]}}', True),
    ("added [true]", "", "[1]", False),
    ("becomes active from open", '"open"', '"active"', True),
    ("becomes active from open", '"shut"', '"active"', False),
    ("becomes 2 from 1", '"1"', '"2"', True),
    ("becomes 2 from 1", "1", '"2"', False),
    ('becomes "1" from 1', "1", '"1"', True),
    ('becomes "2" from "1"', "1", "2", False),
    ('becomes "far from it" from null', "null", '"far from it"', True),
    ("becomes at {time} from by {secret}", '"by <REDACTED:a1:long>"', '"at 2020-01-01"', True),
    ("becomes null from x", '"x"', "", False),
    ("now a string", "19.90", '"19.9"', True),
    ("now a string", "19.90", '"19.91"', False),
    ("now a string", '"19"', "19", False),
    ("now a string", "null", '"null"', False),
    ("now a number", '"19"', "19", True),
    ("now a boolean", '"true"', "true", True),
    ("now a boolean", '"true"', "false", False),
    ("exact", "1", "2", False),
]


@pytest.mark.parametrize(("text", "old", "new", "forgiven"), CASES, ids=lambda value: str(value)[:30])
def test_a_verb_forgives_just_what_it_says(text, old, new, forgiven):
    test = parse_verb(text).test
    assert bool(test and test(*(tree(side) if side else ABSENT for side in (old, new)))) is forgiven


def test_every_verb_is_described_with_examples_that_parse_as_it():
    assert set(descriptions()) == {form.name for form in GRAMMAR}
    assert all(parse_verb(example).name == name for name, each in descriptions().items() for example in each.examples)


def test_a_mask_keeps_bytes_that_are_not_text():
    assert parse_verb("mask [0-9]*").mask.masked("\udcfeé took 12") == "\udcfeé took \ufffc"
