"""The page of a real replay, used in a real browser as a QA person would use it."""

import shlex

import pytest

import samewire
from samewire import reports
from samewire.capture import Header, Writer
from samewire.cli.commands import samewire as command_line
from samewire.vault import Vault
from support import Server, answer
from support.browser import firefox
from support.paper import REDACTION, ask, say

ID = "0b9c1d52-7f0e-4c55-9a31-6d2f8e4b7a10"
TOKEN = "ghp_" + "aB3xK9mQ2v" * 3 + "Zt7Lw1"
MARKUP = '</script><img src="/x">\u202e'
LONG_ORDER = {"total": 1.0, "state": "open"} | {f"key{n:02}": n for n in range(40)}
RULES = "everywhere:\n  total: within 0.01\n"
STEPS = [  # the request, the recorded answer, and the candidate's
    (ask("GET /orders/1?expand=items"), LONG_ORDER, LONG_ORDER | {"total": 1.005, "state": "active"}),
    (ask("GET /orders/2"), {"total": 2.0, "state": "open"}, {"total": 9.0, "state": "active"}),
    (ask("GET /orders/3"), {"total": 3.0, "state": "open"}, {"total": 3.005, "state": MARKUP}),
    (ask("POST /carts", {"note": "gift wrap"}), {"id": ID}, answer(f"no such column; was {TOKEN}", 500)),
    (ask(f"GET /carts/{ID}"), {}, None),
    (ask("GET /health"), {"ok": True}, {"ok": True, "version": 2}),
    (ask("GET /quiet"), {"word": "needle"}, {"word": "needle"}),
]  # fmt: skip


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a capture, the rules and the trace of one replay. Commands on the page name them by relative paths."""
    folder, vault = tmp_path_factory.mktemp("replayed"), Vault(REDACTION, {})
    (folder / "rules.yaml").write_text(RULES)
    with Writer(folder / "capture.jsonl", Header(REDACTION.lines)) as writer:
        for number, (request, old, _) in enumerate(STEPS, 1):
            for event in (request, say(old)):
                writer.write(vault.redact(event.replace(exchange=number, time=1_700_000_000 + number / 100)))
    script = [new if isinstance(new, bytes) else answer(new) for _, _, new in STEPS if new is not None]
    with Server(*script) as server:
        samewire.replay(
            folder / "capture.jsonl", server.url, folder / "rules.yaml", trace=folder / "t.jsonl", strict=False
        )
    return folder


@pytest.fixture
def judge(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return lambda *rules: samewire.diff("capture.jsonl", "t.jsonl", ["rules.yaml", *rules], strict=False)


@pytest.fixture
def page(show, judge):
    return show(judge())


def article(page, place):
    return page.locator("article", has=page.locator("h3 code", has_text=place))


def visible_places(page):
    return page.locator("article:visible h3 code").all_text_contents()


def test_a_difference_shows_the_request_and_both_answers_with_the_equal_lines_folded(page):
    pair = article(page, "$.state").locator(".pair").first
    pair.locator(".exchange > summary").click()
    assert "GET /orders/1?expand=items" in pair.locator(".part").first.inner_text()
    assert pair.locator(".row.reported mark").all_text_contents() == ["open", "active"]
    assert '"total": 1.005' in pair.locator(".row.explained").last.inner_text()
    assert pair.get_by_text("key20").count() == 0
    pair.locator(".fold").first.click()
    assert pair.get_by_text("key20").count() == 2


def test_a_refusal_shows_the_request_body_and_the_error_but_no_secret(page):
    refusal = article(page, "http status")
    refusal.locator(".link").click()
    refusal.locator(".parts").wait_for()
    assert all(
        text in refusal.inner_text() for text in ("REFUSED", "gift wrap", "no such column; was <REDACTED", "step 5")
    )
    assert TOKEN not in page.content()


def test_recorded_markup_stays_text_in_an_exchange(page):
    page.locator("#step-3 a").first.click()
    assert r"</script><img src=\"/x\">\u202e" in page.locator("tr.opened").inner_text()
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_search_and_filters_survive_reload_and_back(page):
    page.select_option("#outcome", "failing")
    assert page.locator("#steps td:first-child").all_text_contents() == list("123456")
    page.locator("#search").press_sequentially("GIFT")
    assert visible_places(page) == ["http status"]
    page.reload()
    assert (page.input_value("#search"), visible_places(page)) == ("GIFT", ["http status"])
    page.go_back()
    assert (page.input_value("#search"), page.input_value("#outcome"), len(visible_places(page))) == ("", "failing", 4)
    page.go_back()
    page.fill("#search", "needle")
    assert page.locator("#steps td:first-child").all_text_contents() == ["7"]


def test_a_link_opens_its_difference_whatever_the_filters(page):
    link = article(page, "$.version").locator(".link").get_attribute("href")
    page.goto(f"{page.url}{link}?outcome=identical")
    page.reload()
    assert visible_places(page) == ["$.version"]
    assert '"version": 2' in page.locator("article:focus .row.reported").inner_text()


def test_an_added_key_has_the_colour_of_a_failure(page):
    colours = page.locator(".change").evaluate_all("all => all.map(each => getComputedStyle(each).color)")
    assert set(colours) == {page.locator("h1 .diverged").evaluate("verdict => getComputedStyle(verdict).color")}


def test_the_page_of_diff_has_a_date_and_a_rerun_line_and_fits_a_phone(page):
    assert " UTC" in page.inner_text("header")
    assert "--rules rules.yaml --until 2" in article(page, "$.total").inner_text()
    page.set_viewport_size({"width": 360, "height": 700})
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    page.locator(".parts").first.wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def pairs_in(result):
    return {pair.id for difference in result.differences for pair in difference.pairs}


def run(command):
    assert command_line.main(shlex.split(command)[1:], standalone_mode=False) is None


def copied(page, box, kind):
    box.locator(f".{kind} .copy").click()
    box.locator(f".{kind}").get_by_text("Copied").wait_for()
    return page.evaluate("navigator.clipboard.readText()")


def test_each_rule_and_command_on_the_page_removes_just_its_own_difference(page, judge, folder):
    before = pairs_in(judge())
    boxes = page.locator(".accepting").all()
    assert len(boxes) == 6  # four differences, one of them with two pairs
    for box in boxes:
        box.locator("summary").click()
        rule, command = copied(page, box, "rule"), copied(page, box, "command")
        wanted = {id for id in before if not id.startswith(shlex.split(command)[4])}
        (folder / "pasted.yaml").write_text(rule)
        run(command)
        written = (folder / "accepted.yaml").read_text()
        assert pairs_in(judge("pasted.yaml")) == pairs_in(judge("accepted.yaml")) == wanted < before
        assert [line for line in written.splitlines() if not line.strip().startswith("#")] == rule.splitlines()
        assert all(line.isprintable() for line in written.splitlines())
        (folder / "accepted.yaml").unlink()
    assert (folder / "rules.yaml").read_text() == RULES


def test_the_commands_of_one_page_can_be_run_one_after_another(page, judge, folder):
    left = pairs_in(judge())
    for command in page.locator(".command pre").all_text_contents():
        run(command)
        left = {id for id in left if not id.startswith(shlex.split(command)[4])}
        assert pairs_in(judge("accepted.yaml")) == left
    (folder / "accepted.yaml").unlink()


def test_the_page_works_in_firefox(judge, tmp_path):
    result = judge()
    (tmp_path / "report.html").write_text(reports.FORMATS["html"](result), "utf-8")
    address = f"{(tmp_path / 'report.html').as_uri()}#step-2?outcome=failing"
    with firefox(tmp_path / "profile", address) as evaluate:
        assert evaluate("document.getElementById('showing').value") == "6 of 7 steps, 4 of 4 differences"
        assert "active" in evaluate("document.querySelector('tr.opened .reported .candidate').textContent")
