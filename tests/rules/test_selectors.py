import random

import pytest

from samewire.model.places import PAGE, Nth, selector_for
from samewire.model.results import RuleLine
from samewire.rules import Subject, load_rules
from samewire.rules.editor import render
from samewire.rules.headings import parse_heading
from samewire.rules.selectors import parse_selector


@pytest.mark.parametrize(
    ("text", "place", "selected"),
    [
        ("id", ("body", 0, "a", "id"), True),
        ("id", ("body", "idea"), False),
        ("id", ("body", "id", 0), False),
        ("id", ("body", "a", "@id"), True),
        ("id", ("header", "id"), False),
        ("*_ms", ("body", "took_ms"), True),
        ("tags[]", ("body", "tags[]", Nth(1)), True),
        ("$ref", ("body", "a", "$ref"), True),
        ("$.a", ("body", "a", "b"), False),
        ("$.a[1]", ("body", "a", 0), False),
        ("$.a[1]", ("body", "a", "1"), False),
        ("$.a.b", ("body", "a", Nth(2), "b"), True),
        ("$.a[*].b", ("body", "a", Nth(2), "b"), True),
        ("$.a.b", ("body", "a", 2, "b"), False),
        ("$..a.b", ("body", "a", "a", "b"), True),
        ('$["a.b"]', ("body", "a.b"), True),
        ("Header X-*-ID", ("header", "x-trace-id"), True),
        ("cookie sid", ("cookie", "sid", "max-age"), False),
        ("cookie sid Max-Age", ("cookie", "sid", "max-age"), True),
        ("whole body", ("body", "a"), False),
        ("whole stream", ("stream", 3), True),
        ("request orders", ("query", "orders", "#segment"), True),
        ("request X-Order", ("header", "x-order"), True),
    ],
)
def test_a_selector_picks_its_places_only(text, place, selected):
    assert parse_selector(text).selects(place) is selected


def test_every_printed_place_can_be_pasted_into_a_file(tmp_path):
    draw = random.Random(1)
    letters = [*"ab.*'\"\\[]#: -$@é1\n\t{},", ": ", " #", "\udc80", "😀"]
    keys = [0, 3, Nth(1), *("".join(draw.choices(letters, k=draw.randrange(4))) for _ in range(300))]
    places = [("body", *draw.choices(keys, k=draw.randrange(1, 4))) for _ in range(300)]
    places += [("status",), ("close",), ("body",), ("event", "id"), ("query", "a b"), ("cookie", "s", "path")]
    places += [("body", PAGE, "html", "a", "@href"), ("body", "x", PAGE, "#text"), ("header", "link", 0)]
    file = tmp_path / "rules.yaml"
    file.write_text(
        "".join(render([RuleLine(f"GET /{n}", selector_for(p), ("ignore",))]) for n, p in enumerate(places))
    )
    rules = load_rules([file])
    assert [place for n, place in enumerate(places) if not rules.scope(Subject("GET", f"/{n}")).at(place)] == []


@pytest.mark.parametrize(
    ("text", "subject", "covered"),
    [
        ("get /orders/{id}", Subject("GET", "/orders/7"), True),
        ("GET /orders/{id}", Subject("GET", "/orders/"), False),
        ("GET /orders/{id}", Subject("GET", "/orders/7/lines"), False),
        ("GET /orders/{id}.json", Subject("GET", "/orders/7.json"), True),
        ("GET /static/*", Subject("GET", "/static/css/a.css"), True),
        ("GET /größe", Subject("GET", "/gr%C3%B6%C3%9Fe"), True),
        ("GET /a", Subject("GET", "/a", call=True), False),
        ("call GET /a", Subject("GET", "/a", call=True), True),
        ("everywhere", Subject("GET", "/a", call=True), True),
        ("POST /a -> 500", Subject("POST", "/a", status=200), False),
        ("tool find -> 200", Subject("POST", "/mcp", ("tool find", "rpc tools/call"), 200), True),
        ("tool find", Subject("POST", "/mcp", ("tool finder",)), False),
    ],
)
def test_a_heading_covers_its_steps_only(text, subject, covered):
    assert parse_heading(text).covers(subject) is covered
