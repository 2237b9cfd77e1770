"""Rows in each form of report. The builds wrote to a real database, which is gone when `diff` judges their trace."""

import json
import runpy
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

import samewire
from samewire import reports
from samewire.capture import Header, Writer
from samewire.model.errors import Unverified
from samewire.model.results import QueryGrowth, Result, RowChange, Step, Writes
from samewire.reports.page.tables import tables_of
from samewire.rules import editor
from samewire.vault import Vault
from support.paper import REDACTION, ask, say

STOCKROOM = Path(__file__).with_name("stockroom.py")
STEPS = ["GET /health", "POST /sell", "POST /tidy", "POST /count", "GET /look"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, vault = tmp_path_factory.mktemp("rows"), Vault(REDACTION, {})
    with closing(sqlite3.connect(folder / "seed.db")) as database:
        database.executescript(runpy.run_path(str(STOCKROOM))["SCHEMA"])
    with Writer(folder / "capture.jsonl", Header(REDACTION.lines)) as writer:
        for number, line in enumerate(STEPS, 1):
            for event in (ask(line), say({})):
                writer.write(vault.redact(event.replace(exchange=number, time=1_700_000_000 + number / 100)))
    old, new = (f"{sys.executable} {STOCKROOM} {build}" for build in ("old", "new"))
    flags = {"state": [f"DB={folder / 'seed.db'}"], "settle": 0.05, "strict": False}
    files = {"save_capture": folder / "base.jsonl", "trace": folder / "new.jsonl"}
    samewire.compare(folder / "capture.jsonl", old, new, runs=1, confirm=0, **files, **flags)
    samewire.replay(folder / "base.jsonl", start=old, trace=folder / "old.jsonl", **flags)
    (folder / "seed.db").unlink()
    return folder


@pytest.fixture(scope="module")
def red(folder):
    return samewire.diff(folder / "base.jsonl", folder / "new.jsonl", strict=False)


@pytest.fixture(scope="module")
def green(folder):
    return samewire.diff(folder / "base.jsonl", folder / "old.jsonl")


def block(text, head):
    (found,) = (each for each in text.split("\n\n") if head in each.partition("\n")[0])
    return found


@pytest.mark.parametrize(
    ("head", "recorded", "candidate"),
    [
        ("ROW NO LONGER INSERTED  POST /sell  table audit", 'inserted {"action": "sold"}', "not inserted"),
        ("ROW NO LONGER DELETED  POST /tidy  table audit", 'deleted {"action": "opened"}', "not deleted"),
        ("EXTRA ROW INSERTED  GET /look  table stock", "not inserted", 'inserted {"<b>note</b>": '),
        ("ROWS NO LONGER WRITTEN  POST /count  table bulk", 'written {"(rows)": 1600, "n": "digest', "not written"),
        ("TABLE DROPPED  start-up  table lofts", "the table", "nothing"),
        ("COLUMN DROPPED  start-up  table people.fax", "the column", "nothing"),
        ("DIFFERENT  POST /sell  table stock.units", "number 6", 'number 8\n  rows       sku="rope"\n'),
        ("DIFFERENT  start-up  table people.phone  before the first step", 'string "555-0107"', 'string ""\n  rows  '),
    ],
)
def test_a_difference_in_rows_reads_in_plain_words(red, head, recorded, candidate):
    text = block(reports.text(red), head)
    assert f"\n  recorded   {recorded}" in text and f"\n  candidate  {candidate}" in text
    assert f". {head.partition('  ')[0]}** " in reports.FORMATS["markdown"](red)


def test_accepting_a_lost_insert_leaves_a_lost_delete_in_the_same_table(folder, red, tmp_path):
    (lost,) = (each for each in red.differences if each.title == "row no longer inserted")
    (rules := tmp_path / "rules.yaml").write_text(editor.render(lost.remedy))
    left = samewire.diff(folder / "base.jsonl", folder / "new.jsonl", rules, strict=False).differences
    assert [each.title for each in left if each.place == "table audit"] == ["row no longer deleted"]


def test_a_write_beside_a_read_may_be_late_and_no_hint_is_about_answers(red):
    assert [each.labels for each in red.differences if each.hints] == [["GET /look"]]
    assert "samewire learn" not in reports.text(red)


def test_start_up_is_not_put_down_to_step_1(red):
    drifted = block(reports.text(red), "Drifted:")
    assert "start-up" in drifted and "/health" not in drifted
    cases = ElementTree.fromstring(reports.FORMATS["junit"](red)).iter("testcase")
    messages = {case.get("name"): [each.get("message") for each in case] for case in cases}
    assert "table lofts: table dropped" in messages["start-up"][0]
    assert messages["step 1: GET /health"] == []
    assert messages["step 3: POST /tidy"] == ["table audit: row no longer deleted"]


def test_a_green_report_says_what_was_watched(green):
    assert block(reports.text(green), "Rows:").splitlines()[1:] == [
        "  Watched 6 tables: audit, bulk, counts, lofts, people, stock.",
        "  Compared 45 changes to rows.",
        "  No step wrote: lofts, people.",
        "  Compared by count and digest, where a step changed more than 1,000 rows: bulk.",
    ]
    assert json.loads(reports.FORMATS["json"](green))["rows"] == {
        "tables": ["audit", "bulk", "counts", "lofts", "people", "stock"],
        "compared": 45,
        "unwritten": ["lofts", "people"],
        "summed": ["bulk"],
        "added": [],
    }


def test_200_tables_take_a_few_lines_and_the_json_has_them_all_with_the_statements():
    names = [f"table_{number}" for number in range(200)]
    step = Step(1, "GET /", recorded_statements=2, live_statements=30)
    result = Result("verified", "c.jsonl", steps=[step], writes=Writes(names, False, unwritten=names))
    result.query_growth = [QueryGrowth("GET /", 1, 2, 30)]
    assert len(block(reports.text(result), "Rows:")) < 400
    document = json.loads(reports.FORMATS["json"](result))
    assert (document["rows"]["unwritten"], document["rows"]["compared"]) == (names, None)
    assert [document["steps"][0][f"{side}_statements"] for side in ("recorded", "live")] == [2, 30]
    assert document["query_growth"] == [{"label": "GET /", "steps": 1, "recorded": 2, "live": 30}]


def test_inspect_shows_the_rows_of_a_baseline_of_a_step_and_of_start_up(folder):
    assert "6 watched tables, so replay needs --state" in reports.inspect(folder / "base.jsonl")
    assert "--state" not in reports.inspect(folder / "capture.jsonl")
    step = reports.inspect(folder / "base.jsonl", 2)
    assert '"units": 9' in block(step, "row found in table stock")
    assert '"units": 6' in block(step, "row updated in table stock")
    assert "row " not in reports.inspect(folder / "base.jsonl", 1)
    assert '"phone": ""' in block(reports.inspect(folder / "new.jsonl", 0), "row updated in table people")
    with pytest.raises(Unverified, match="there is no step 0"):
        reports.inspect(folder / "capture.jsonl", 0)


def opened(page, head):
    """Opens the rows of the difference with this heading, and returns the table that comes first."""
    article = page.locator("article", has=page.locator("h3", has_text=head))
    article.locator(".exchange > summary").click()
    first = article.locator(".part").first
    first.locator("table").wait_for()
    return first


def lines(table):
    return table.locator("tr").evaluate_all("all => all.map(row => [...row.cells].map(cell => cell.textContent))")


def test_a_difference_leads_to_its_table_with_the_changed_cells_marked(show, red):
    page = show(red)
    table = opened(page, "table stock.units")
    assert lines(table) == [
        ["row", "side", "sku", "units", "<b>note</b>", "a_shelf"],
        ["updated", "before", '"rope"', "9", '""', '"A"'],
        ["recorded", '"rope"', "6", '""', '"A"'],
        ["candidate", '"rope"', "8", '""', '"A"'],
    ]
    assert table.locator("mark").all_text_contents() == table.locator(".written").all_text_contents() == ["6", "8"]
    assert "\u2260" in table.locator("mark").first.evaluate("mark => getComputedStyle(mark, '::before').content")
    assert lines(opened(page, "ROW NO LONGER INSERTED"))[1:] == [
        ["inserted", "recorded", '"sold"'],
        ["candidate", "not inserted"],
    ]
    assert opened(page, "table people.phone").locator("mark").all_text_contents() == ["not updated", '""']
    assert page.locator("#step-0 .divergent").count() == page.locator("#step-1 .identical").count() == 1


def test_the_row_that_differs_comes_first_among_many_and_the_rest_are_counted(show, red):
    table = opened(show(red), "table counts.units")
    assert lines(table)[1:3] == [["inserted", "recorded", "40", "0"], ["candidate", "40", "1"]]
    assert table.locator("tbody").count() == 26
    assert "and 14 more" in table.inner_text()


def test_values_stay_text_are_searched_and_fit_a_phone(show, red):
    page = show(red)
    page.set_viewport_size({"width": 360, "height": 700})
    assert r'"</script><img src=\"/x\">\u202e"' in lines(opened(page, "EXTRA ROW INSERTED"))[2]
    assert page.locator("img, .rows b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.fill("#search", "anvil")
    assert page.locator("#steps td:first-child").all_text_contents() == ["0"]


def test_a_green_page_shows_rows_beside_the_answer_and_at_start_up(show, green):
    page = show(green)
    page.click("#step-2 a")
    assert page.locator(".opened summary").all_text_contents()[-3:] == [
        "Answer",
        "Rows of table audit",
        "Rows of table stock",
    ]
    assert page.locator(".opened .written").all_text_contents() == ["6", "6"]
    assert page.locator(".opened mark").count() == 0
    page.click("#step-0 a")
    assert page.locator(".opened .written").all_text_contents() == ['"C"', '"C"']


def test_long_values_are_cut_where_they_differ_and_wide_rows_keep_to_the_budget():
    old, new = ({"text": "x" * 9000 + end} for end in ("old", "new"))
    writes = Writes(
        ["t"], True, by_step={1: [RowChange("t", "inserted", (), old, new, None, None, ("text",), True)] * 9}
    )
    (table,) = tables_of(writes, 1, budget=300)
    assert [cells[0].text[-3:] for cells in table.rows[0].lines.values()] == ["old", "new"]
    assert table.size < 600 and len(table.rows) + table.left_out == 9
