"""Going through the differences of a real replay on its page: the index, the ticks, the search and the keys."""

import contextlib
import json
import os
import re
import subprocess
from functools import partial

import pytest

import samewire
from samewire.builds import old_side
from samewire.capture import Header, Writer
from samewire.vault import Vault
from support import Server, answer
from support.paper import REDACTION, ask, say
from support.processes import SCRIPTS

CAPTURE = "it's $(a) capture.jsonl"
MANY = {f"key{n:02}": "a word " * 20 for n in range(50)}
LARGE = MANY | {"rows": ["a word " * 20] * 500}
STEPS = [  # the request, the recorded answer, and the candidate's
    (ask("GET /orders/1"), {"state": "open", "tax": 1}, {"state": "active", "tax": 1, "eta": 3}),
    (ask("GET /orders/2"), {"state": "paid", "tax": 2}, {"state": "void", "eta": 4}),
    (ask("GET /carts"), {"note": "tax free", "size": 1}, {"note": "tax free", "size": 2, "eta": 5}),
    (ask("GET /large"), LARGE | {"z": 1}, LARGE | {"z": 2}),
    (ask("GET /words"), MANY | {"key40": "needle"}, MANY | {"key40": "needle"}),
    (ask("POST /pay"), {}, answer("no", 403)),
]  # fmt: skip
PLACES = ["http status", "$.tax", "$.state", "$.size", "$.z", "$.eta"]


def record(path, steps):
    vault = Vault(REDACTION, {})
    with Writer(path, Header(REDACTION.lines)) as writer:
        for number, events in enumerate(steps, 1):
            for event in events:
                writer.write(vault.redact(event.replace(exchange=number, time=1_700_000_000 + number / 100)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replayed")
    record(folder / CAPTURE, [(request, say(old)) for request, old, _ in STEPS])
    with Server(*[new if isinstance(new, bytes) else answer(new) for _, _, new in STEPS]) as server:
        samewire.replay(folder / CAPTURE, server.url, trace=folder / "t.jsonl", strict=False)
    return folder


@pytest.fixture
def judge(folder, monkeypatch):
    monkeypatch.chdir(folder)
    yield lambda *rules, **flags: samewire.diff(CAPTURE, "t.jsonl", list(rules), strict=False, **flags)
    (folder / "accepted.yaml").unlink(missing_ok=True)


@pytest.fixture
def page(show, judge):
    return show(judge())


def article(page, place):
    return page.locator("article", has=page.locator("h3").get_by_text(place, exact=True))


def places(page):
    return page.locator("article:visible h3 code").all_text_contents()


def focused(page):
    return page.locator("article:focus h3 code").all_text_contents()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def shell(command, folder=None):
    env = os.environ | {"PATH": SCRIPTS + os.pathsep + os.environ["PATH"]}
    return subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True, timeout=60)


def accepted(page, judge):
    """Copies the bar's command and runs it in a shell. Returns the steps of each difference that is left."""
    page.click("#bar .copy")
    page.locator("#bar").get_by_text("Copied").wait_for()
    done = shell(page.evaluate("navigator.clipboard.readText()"))
    assert done.returncode == 0, done.stderr
    return {each.place: each.steps for each in judge("accepted.yaml").differences}


def test_the_index_lists_breaking_changes_first_and_each_under_its_endpoints(page):
    kinds = page.locator("#index h3 label").all_text_contents()
    assert kinds == ["Refusals, errors and statuses", "Lost or retyped values", "Other changes", "Additions"]
    additions = page.locator(".kind").last
    assert additions.locator(".endpoint > label").all_text_contents() == ["GET /orders/{id}", "GET /carts"]
    assert "absent → number 5" in additions.locator("li").last.inner_text()
    additions.locator("a").last.click()
    assert focused(page) == ["$.eta"]


def test_all_but_one_are_accepted_with_one_command_and_then_the_last(page, show, judge):
    assert page.locator("#bar").is_hidden()
    page.get_by_label("Tick all shown: every difference").check()
    page.locator("#index li", has_text="$.tax").locator(".tick").uncheck()
    assert page.inner_text("#ticked") == "Ticked: 5 differences (4 breaking). Not ticked in full: 1 difference."
    assert page.locator("#bar").bounding_box()["y"] < page.viewport_size["height"]
    assert accepted(page, judge) == {"$.tax": [2]}
    show(judge("accepted.yaml")).locator("article .tick").check()
    assert accepted(page, judge) == {}
    assert judge("accepted.yaml").verdict == "verified"


def test_a_pair_and_one_endpoints_part_are_accepted_together(page, judge):
    page.get_by_label("Tick all shown: Additions", exact=True).check()
    assert page.inner_text("#ticked").startswith("Ticked: 1 difference (0 breaking)")
    page.get_by_label("Tick all shown: Additions at GET /carts").uncheck()
    article(page, "$.state").locator(".pair", has_text="active").locator(".tick").check()
    assert page.inner_text("#ticked").startswith("Ticked: 1 endpoint's part, 1 pair (1 breaking)")
    left = accepted(page, judge)
    assert (list(left), left["$.state"], left["$.eta"]) == (PLACES, [2], [3])


def test_what_a_filter_hides_is_left_out_of_the_command(page, judge):
    page.get_by_label("Tick all shown: every difference").check()
    page.fill("#search", "nowhere")
    assert page.locator("#bar .copy").is_hidden() and "leaves out 6 ticks" in page.inner_text("#bar")
    page.get_by_text("Clear the filters").click()
    assert page.inner_text("#ticked").startswith("Ticked: 6 differences") and not page.inner_text("#left-out")
    page.select_option("#endpoint", label="GET /carts")
    left = accepted(page, judge)
    assert (set(PLACES) - set(left), left["$.eta"]) == ({"$.size"}, [1, 2])


def test_only_what_accept_takes_has_a_box(show, diverged):
    page = show(diverged)
    assert page.locator("article .tick").evaluate_all("all => all.map(each => each.value)") == ["dfghjk", "dfghjk.bbbb"]
    assert "cannot be accepted" in page.text_content("#fghjkm")
    diverged.trace = ""
    assert show(diverged).locator("[type=checkbox]").count() == 0
    assert "--trace" in page.inner_text("#index")


def test_the_search_says_what_it_keeps_out_of_sight(page):
    page.fill("#search", "tax")
    assert places(page) == ["$.tax"]
    assert "3 other differences" in page.inner_text("#unseen") and "not searched, in 1 step" in page.inner_text(
        "#unseen"
    )
    page.get_by_text("Show them").click()
    assert places(page) == ["$.tax", "$.state", "$.size", "$.eta"]
    page.select_option("#outcome", "failing")
    page.fill("#search", "needle")
    assert "The other filters hide matches in 1 step" in page.inner_text("#unseen")
    page.get_by_text("Search all steps").click()
    page.click("#step-5 a")
    assert "needle" in page.inner_text("tr.opened")


def test_a_link_keeps_its_difference_after_an_accept_or_says_that_it_has_gone(page, show, judge):
    links = page.locator("#step-2 td:nth-child(4) a").evaluate_all("all => all.map(each => each.hash)")
    article(page, "$.tax").locator("h3 .tick").check()
    accepted(page, judge)
    address = show(judge("accepted.yaml")).url
    page.goto(address + links[1])
    assert focused(page) == ["$.state"]
    page.goto(address + links[0])
    assert f"no difference {links[0][1:]}" in page.inner_text("#unseen")


def test_the_keys_reach_tick_and_close_a_difference(page):
    press(page, "Tab", "Enter")
    assert focused(page) == ["http status"]
    press(page, "j", "j", "k", "x")
    assert article(page, "$.tax").locator("h3 .tick").is_checked()
    page.locator("article:focus .part > summary").first.focus()
    press(page, "Escape")
    assert focused(page) == ["$.tax"] and page.locator("article:focus details[open].exchange").count() == 0
    press(page, "/", *"$.z", "Enter", "x", "c")
    assert page.locator("#bar .copy:focus").count() == 1 and places(page) == ["$.z"]


def test_the_focus_stays_when_a_step_is_closed_or_lines_are_unfolded(page):
    for key in ("Enter", "Escape"):
        page.click("#step-5 a")
        page.locator("tr.opened .fold").last.press("Enter")
        assert page.locator("tr.opened .row:focus").count() == 1
        page.locator("#step-5 a").press(key)
        assert (page.locator("tr.opened").count(), page.locator("#step-5 a:focus").count()) == (0, 1)


def test_a_large_answer_shows_its_change_and_the_commands_for_the_rest(page):
    for place in ("$.tax", "$.z"):
        article(page, place).locator(".link").click()
        article(page, place).locator(".parts").wait_for()
    assert article(page, "$.tax").locator(".inspect").count() == 0
    assert article(page, "$.z").locator(".row.reported mark").all_text_contents() == ["1", "2"]
    recorded, live = article(page, "$.z").locator(".inspect pre").all_text_contents()
    assert json.dumps(STEPS[3][1]) in shell(recorded).stdout and live == "samewire inspect t.jsonl --step 4"


def test_each_lost_item_is_outlined_under_its_own_pair(show, compare):
    items = [{"kind": "tool", "name": name, "unit": "kg"} for name in ("anvil", "bolt", "clamp", "drill")]
    page = show(compare({"items": items}, {"items": items[::3]}))
    for name in ("bolt", "clamp"):
        pair = page.locator(".pair", has=page.locator(".values", has_text=name))
        pair.locator(".link").click()
        assert pair.locator(".sought + .reported + .reported").text_content().strip() == f'"name": "{name}"'
    assert page.locator(".reported .candidate").count() == 0


def test_a_pair_has_a_rerun_command_of_its_own(page):
    commands = article(page, "$.state").locator(".pair .rerun").all_text_contents()
    assert [command.split()[-2:] for command in commands] == [["--until", "1"], ["--until", "2"]]


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """Compares two builds that each give one answer, from a recording in which staging gave another."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(old_side, "CLOCK_TICK", 0)

    def compare(old, new, status=200, **flags):
        @contextlib.contextmanager
        def build(body):
            with Server(answer(body, status, {"Content-Type": "application/json"})) as server:
                yield server.url

        record(tmp_path / "staging.jsonl", [(ask("GET /a"), say({"from": "staging's data", "n": 0}, status))])
        builds = [partial(build, {"from": "a build"} | body) for body in (old, new)]
        return samewire.compare("staging.jsonl", *builds, confirm=0, strict=False, **flags)

    return compare


def test_a_green_compare_never_shows_the_answers_of_the_recording(show, compare):
    page = show(compare({"n": 1}, {"n": 1}))
    page.click("#step-1 a")
    assert "were not kept" in page.inner_text("tr.opened") and "staging's data" not in page.content()
    page = show(compare({"n": 1}, {"n": 1}, trace="t.jsonl"))
    page.click("#step-1 a")
    assert page.inner_text("tr.opened").count("a build") == 2 and "staging's data" not in page.content()


@pytest.mark.parametrize(("status", "warnings"), [(200, 0), (401, 1)])
def test_a_green_page_opens_with_the_statuses_and_lists_allowed_additions(show, compare, status, warnings):
    more = {"tax": 1} if status == 200 else {}
    page = show(compare({"n": 1}, {"n": 1} | more, status, allow_additions=True, min_reproduced=0))
    first = page.locator("main > *").first
    assert first.locator("td").all_text_contents() == ["GET /a", f"{status} (1)"]
    assert (page.inner_text("h1 span"), first.locator(".warning").count()) == ("verified", warnings)
    assert page.locator(".kind", has_text="allowed").locator("li code").all_text_contents() == ["$.tax"] * len(more)


def test_the_command_of_a_moved_report_runs_in_another_folder(context, compare, tmp_path):
    compare({"n": 1}, {"n": 2}, html="ci job/report.html")
    artifact = (tmp_path / "ci job").rename(tmp_path / "Ada's $& 100% $(artifact)")
    (checkout := tmp_path / "checkout").mkdir()
    with contextlib.closing(context.new_page()) as page:
        page.goto((artifact / "report.html").as_uri())
        page.get_by_label("Tick all shown: every difference").check()
        command = page.text_content("#bar pre")
        assert command == page.text_content("article .command pre") and "was moved" in page.inner_text("#kept")
    judging = re.sub(r"accept (.*) [b-z]{6} (--rules .*) --out .*", r"diff \1 \2", command)
    lines = (judging, command, f"{judging} --rules accepted.yaml")
    assert [shell(line, checkout).returncode for line in lines] == [1, 0, 0]


def test_a_moved_report_follows_a_named_trace_in_its_folder_and_no_file_of_the_project(context, compare, tmp_path):
    names = {"html": "out/r.html", "trace": "out/t", "save_rules": "out/t.yaml", "save_capture": "old.jsonl"}
    compare({"n": 1}, {"n": 2}, **names)
    artifact = (tmp_path / "out").rename(tmp_path / "artifact")
    with contextlib.closing(context.new_page()) as page:
        page.goto((artifact / "r.html").as_uri())
        command = page.text_content("article .command pre")
        assert command.startswith(f"samewire accept old.jsonl '{artifact}/t' ")
        assert "the trace is now verified" in shell(command).stdout
        compare({"n": 1}, {"n": 2}, **names | {"html": "r.html"})
        page.goto((tmp_path / "r.html").rename(artifact / "alone.html").as_uri())
        assert page.text_content("article .command pre").startswith("samewire accept old.jsonl out/t ")


def test_after_a_link_to_a_pair_the_key_ticks_only_that_pair(page):
    article(page, "$.state").locator(".pair .link").last.click()
    press(page, "x")
    assert page.inner_text("#ticked").startswith("Ticked: 1 pair")
    press(page, "j")
    assert focused(page) == ["$.size"]


def test_a_pair_has_its_rerun_command_in_the_terminal_and_in_markdown(judge, tmp_path):
    report = judge(markdown=tmp_path / "r.md").report
    for text in (report, (tmp_path / "r.md").read_text()):
        assert re.search(r'"void" .*\n +rerun  samewire replay .* --until 2\n', text)


def test_each_change_of_a_page_outlines_its_own_line(show, tmp_path):
    def html(*lines):
        return "<html><script>\n" + "\nkeep();\nkeep(1);\n".join(lines) + "\n</script></html>"

    old, new = html('a("text", 1);', 'b("lost here");', "c();"), html('a("text", 2);', 'b("found there");', "c();")
    record(tmp_path / "c.jsonl", [(ask("GET /a"), say(old, Content_Type="text/html"))])
    with Server(answer(new, headers={"Content-Type": "text/html"})) as server:
        page = show(samewire.replay(tmp_path / "c.jsonl", server.url, trace=tmp_path / "t.jsonl", strict=False))
    box = page.locator(".pair, article", has=page.locator(":scope > .values", has_text="lost here"))
    box.locator(".link").click()
    assert "lost here" in box.locator(".sought").text_content()
