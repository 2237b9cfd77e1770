import json
import os
import random
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from samewire import reports
from samewire.model.results import Difference, Result, Step, Strictness
from samewire.reports import wording

GOLDEN = Path(__file__).with_name("golden")
FORMS = {"text": reports.text, **reports.FORMATS}


@pytest.mark.parametrize(("form", "suffix"), [("text", "txt"), ("markdown", "md"), ("junit", "xml"), ("json", "json")])
def test_a_report_reads_as_its_golden_file(diverged, form, suffix):
    golden, text = GOLDEN / f"diverged.{suffix}", FORMS[form](diverged).rstrip("\n") + "\n"
    if os.environ.get("UPDATE_GOLDEN"):
        golden.write_text(text)
    assert text == golden.read_text(), "if the change is intended, run again with UPDATE_GOLDEN=1"


def test_a_verified_report_is_the_verdict_and_the_summary():
    assert reports.text(Result("verified", "c.jsonl", steps=[Step(1, "GET /")])) == (
        "Verdict: verified\nReplay summary for c.jsonl:\n  total      1\n  identical  1\n  divergent  0\n  errored    0"
    )


def test_no_judgement_is_one_line():
    assert reports.text(Result("unverified", "c.jsonl", "c.jsonl is empty")) == "unverified: c.jsonl is empty"


@pytest.mark.parametrize("form", FORMS)
def test_no_form_holds_a_character_that_would_not_show(hostile, form):
    assert FORMS[form](hostile).replace("\n", "").isprintable()


def test_invisible_characters_are_spelled_out(hostile):
    assert r"\x00\x1b[31m\u202e\xff\ufffe\n# end" in reports.text(hostile)


def test_json_keeps_values_exactly(hostile):
    assert json.loads(FORMS["json"](hostile))["differences"][0]["recorded"] == hostile.differences[0].recorded


@pytest.mark.parametrize("at", [0, 50, 150, 170, 2000, 3999])
def test_a_long_value_is_cut_around_its_first_difference(at):
    old = "string " + "a" * 4000
    difference = Difference("$.a", "changed", old, old[: 7 + at] + "Z" + old[8 + at :], 2, 1, [1])
    lines = reports.text(Result("diverged", "c", differences=[difference])).splitlines()[2:]
    assert lines[2].startswith("  candidate  string ") and "Z" in lines[2] and len(lines[2]) < 200


def test_junit_parses_with_control_characters(hostile):
    assert "<script>" in ElementTree.fromstring(FORMS["junit"](hostile).encode()).find(".//failure").text


@pytest.mark.parametrize("verdict", ["verified", "best-effort", "diverged", "unverified"])
@pytest.mark.parametrize("steps", [[], [Step(1, "GET /")]])
def test_junit_is_red_whenever_the_exit_code_is_not_zero(verdict, steps):
    root = ElementTree.fromstring(FORMS["junit"](Result(verdict, "c", steps=steps)).encode())
    assert int(root.get("errors")) == len(root.findall(".//error")) == (verdict in ("diverged", "unverified"))


def test_recorded_text_stays_text_in_markdown(hostile):
    page = MarkdownIt().enable("table").render(FORMS["markdown"](hostile))
    outside_code = re.sub(r"(?s)<code.*?</code>", "", page)
    assert "@name" in page
    assert not re.search(r"@name|script|<img|`|\||<h1", outside_code)


def test_markdown_fits_a_comment_and_says_what_it_left_out(diverged):
    wide = "\N{PILE OF POO}" * 4000
    diverged.differences = [Difference(wide, "changed", wide, "b" + wide, 2, n, [1], [wide]) for n in range(500)]
    diverged.warnings = [wide] * 100
    text = FORMS["markdown"](diverged)
    assert 50_000 < len(text.encode()) <= 65_536
    assert "more differences" in text and text.count("```") % 2 == 0


def test_the_index_of_a_long_report_is_short_and_has_every_kind():
    changes = ["status", "removed", "changed", "added"] * 125
    many = [Difference(f"$.a{n}", change, "", "", 2, n, [1], [f"GET /{n % 99}"]) for n, change in enumerate(changes, 1)]
    many[-1].harm = "addition"
    index = reports.text(Result("diverged", "c", differences=many)).split("\n\n")[0].splitlines()
    assert index[0] == "Found: 499 breaking changes, 1 addition"
    assert len(index) < 35 and index[-2:] == ["Additions:", "  GET /5  $.a500 (500)"]


def test_shares_add_up_to_a_hundred():
    draw = random.Random(1)
    for _ in range(200):
        said = wording.worth(Strictness(*(draw.randrange(2, 30) for _ in range(6))))
        assert sum(map(int, re.findall(r"(\d+)%", said))) == 100
