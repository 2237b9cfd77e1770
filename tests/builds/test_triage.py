"""`--allow-additions` in whole runs, and the files that a report's commands need."""

import json
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import samewire
from samewire.advice import accept, promote
from samewire.builds import Goal, Runner, builds_of, shrink
from samewire.cli.commands import samewire as command
from samewire.settings import ReplaySettings
from support import Server, answer
from support.paper import ask

OLD, MORE, LESS = {"id": 1, "total": 5}, {"id": 1, "total": 5, "tax": 1}, {"id": 1, "tax": 1}


@pytest.fixture
def project(builds, monkeypatch):
    monkeypatch.chdir(builds.folder)
    builds.capture = Path("capture.jsonl")
    builds.record(("GET /a", OLD))
    return builds


def test_an_allowed_addition_passes_at_no_cost_and_every_report_lists_it(project):
    files = {"json": "r.json", "junit": "r.xml", "markdown": "r.md"}
    result = project.compare(lambda _: [OLD], lambda _: [MORE], allow_additions=True, confirm=9, **files)
    assert (result.verdict, result.steps[0].outcome, len(project.sent)) == ("verified", "identical", 4)
    assert result.report.startswith("Found: 0 breaking changes, 1 addition (allowed)\n")
    assert all("$.tax" in text for text in (result.report, *(Path(file).read_text() for file in files.values())))
    assert ElementTree.parse("r.xml").getroot().get("failures") == "0"
    assert samewire.diff(result.capture, result.trace, strict=False).verdict == "diverged"
    assert samewire.diff(result.capture, result.trace, allow_additions=True).verdict == "verified"


def test_an_addition_hides_no_breaking_change_and_only_that_is_confirmed(project):
    result = project.compare(lambda _: [OLD], lambda _: [LESS], allow_additions=True, confirm=9)
    assert (result.verdict, result.steps[0].outcome) == ("diverged", "divergent")
    assert [(each.place, bool(each.shown)) for each in result.differences] == [("$.total", True), ("$.tax", False)]


def test_diff_offers_no_rerun_to_a_candidate_that_has_gone(project):
    result = project.compare(lambda _: [OLD], lambda _: [LESS])
    assert not samewire.diff(result.capture, result.trace, strict=False).rerun
    with Server(answer(LESS)) as server:
        samewire.replay(project.capture, server.url, trace="t.jsonl", strict=False)
    assert server.url in samewire.diff(project.capture, "t.jsonl", strict=False).rerun


def test_an_addition_passes_beside_rare_noise(project):
    def old(run):
        return [OLD | {"total": 6 if run == 4 else 5}]

    result = project.compare(old, lambda _: [MORE | {"total": 6}], allow_additions=True, confirm=9)
    assert (result.verdict, [(each.place, each.shown) for each in result.differences]) == (
        "verified",
        [("$.tax", None)],
    )


@pytest.mark.parametrize(("for_strangers", "verdict"), [({}, "verified"), ({"tax": 1}, "diverged")])
def test_what_a_stranger_newly_gets_is_no_addition(project, for_strangers, verdict):
    def build(own, other):
        return lambda _: lambda request: own if "Bearer" in str(request.headers) else OLD | other

    project.record((ask("GET /a", Authorization="Bearer fk_Qm38Zr71LcXe90TbVn42Hs"), OLD))
    result = project.compare(build(OLD, {}), build(MORE, for_strangers), allow_additions=True, probe=True)
    assert (result.verdict, len(result.steps)) == (verdict, 2)
    assert ("does not count as an addition" in str(result)) == (verdict == "diverged")


def test_what_is_accepted_for_a_user_is_not_accepted_for_a_stranger(project):
    def build(own, other):
        return lambda _: lambda request: own if "Bearer" in str(request.headers) else other

    project.record((ask("GET /a", Authorization="Bearer fk_Qm38Zr71LcXe90TbVn42Hs"), OLD))
    Path("accepted.yaml").write_text("accepted GET /a:\n  $.tax: added any number\n")
    for other, verdict in ((OLD, "verified"), (MORE, "diverged")):
        assert (
            project.compare(build(OLD, OLD), build(MORE, other), rules=["accepted.yaml"], probe=True).verdict == verdict
        )


def test_promote_takes_additions_only_when_told(project):
    project.replay(project.capture, lambda _: [MORE], trace="t.jsonl", allow_additions=True)
    files = project.capture, Path("t.jsonl"), [], Path("next.jsonl")
    with pytest.raises(samewire.Unverified, match="--allow-additions"):
        promote(*files)
    assert "It now has $.tax, in GET /a." in promote(*files, with_additions=True)
    assert project.replay("next.jsonl", lambda _: [OLD], allow_additions=True).verdict == "diverged"
    project.replay(project.capture, lambda _: [LESS], trace="t.jsonl")
    with pytest.raises(samewire.Unverified, match="1 difference"):
        promote(*files, with_additions=True)


def test_the_commands_of_a_report_work_where_its_folder_was_copied_to(project, monkeypatch, capsys):
    project.compare(lambda _: [OLD], lambda _: [MORE], markdown="out/report.md")
    report = Path("out/report.md").read_text()
    assert "first copy its report.md.files to out/report.md.files" in report
    assert str(project.folder) not in report and not list(project.folder.glob("samewire-*"))
    Path("clone").mkdir()
    shutil.move("out", "clone")
    monkeypatch.chdir("clone")
    [offered] = [line for line in report.splitlines() if line.startswith("  accept ")]
    command.main(shlex.split(offered)[2:], standalone_mode=False)
    assert "the trace is now verified" in capsys.readouterr().out


def test_no_file_of_the_user_is_replaced_and_none_of_an_earlier_run_stays(project):
    Path("r.json.files").mkdir()
    Path("r.json.files/trace.jsonl").write_text("mine")
    first = project.compare(lambda _: [OLD], lambda _: [MORE], json="r.json")
    assert (first.trace, Path("r.json.files/trace.jsonl").read_text()) == ("r.json.files2/trace.jsonl", "mine")
    assert samewire.diff(first.capture, first.trace, json="r.json", strict=False).differences
    assert project.replay(first.capture, lambda _: [MORE], json="r.json").trace == "r.json.files3/trace.jsonl"
    assert Path(first.capture).exists()
    project.compare(lambda _: [OLD], json="r.json")
    assert json.loads(Path("r.json").read_text())["trace"] == "" and not Path(first.trace).exists()


def test_a_green_page_shows_what_the_builds_answered_and_not_the_recording(project):
    project.record(("GET /a", {"name": "from staging"}))
    project.compare(lambda _: [{"name": "from a build"}], html="r.html")
    assert "from a build" in Path("r.html").read_text() and "from staging" not in Path("r.html").read_text()


@pytest.mark.parametrize("status", [200, 401])
def test_a_pass_says_which_statuses_it_saw(project, status):
    project.record(("GET /a", (status, {})), ("GET /a", (status, {})))
    result = project.replay(project.capture, lambda _: [(status, {})] * 2, json="r.json", markdown="r.md")
    assert json.loads(Path("r.json").read_text())["statuses"] == {"GET /a": {str(status): 2}}
    assert f"GET /a  {status} (2)" in Path("r.md").read_text()
    assert (f"Statuses: {status} (2)" in result.report) == (status == 401)


def test_shrink_looks_for_no_addition_that_is_allowed(project):
    def shrunk(new):
        old, (new,) = builds_of([project.starter(lambda _: [OLD])], "old"), builds_of([project.starter(new)], "new")
        runner = Runner(ReplaySettings(allow_additions=True), {})
        return shrink(project.capture, Goal(1, Path("small.jsonl"), 5), old, new, runner, lambda _: None)

    assert "in $.total." in shrunk(lambda _: [LESS])
    with pytest.raises(samewire.Unverified, match="does not differ"):
        shrunk(lambda _: [MORE])


def test_the_file_of_settings_can_allow_additions(project):
    Path("samewire.yaml").write_text("allow-additions: true\n")
    assert project.replay(project.capture, lambda _: [MORE], config="samewire.yaml").verdict == "verified"


def test_only_their_owner_can_read_the_kept_baseline_and_trace(project):
    result = project.compare(lambda _: [OLD], lambda _: [MORE], json="r.json")
    assert [Path(file).stat().st_mode & 0o777 for file in (result.capture, result.trace)] == [0o600, 0o600]


def test_a_rerun_replaces_no_file_that_the_other_commands_of_its_report_need(project):
    Path("samewire.yaml").write_text("json: r.json\ntrace: t.jsonl\n")
    project.record(("GET /a", OLD), ("GET /b", OLD))
    project.replay(project.capture, lambda _: [LESS, LESS], config="samewire.yaml")
    before = [Path(file).read_text() for file in ("r.json", "t.jsonl")]
    assert project.replay(project.capture, lambda _: [LESS], config="samewire.yaml", until=1).verdict == "diverged"
    assert [Path(file).read_text() for file in ("r.json", "t.jsonl")] == before
    project.replay(project.capture, lambda _: [LESS], config="samewire.yaml", until=1, json="r.json")
    assert json.loads(Path("r.json").read_text())["until"] == 1


def test_a_green_compare_points_into_no_file_that_it_has_removed(project):
    result = project.compare(lambda run: [OLD | {"total": run * 7 % 5}], json="r.json")
    written = json.loads(Path("r.json").read_text())
    assert (written["verdict"], written["capture"], written["steps"][0]["line"]) == ("verified", "capture.jsonl", 0)
    assert "  inferred  GET /a" in result.report and "noise.yaml" not in result.report + str(written)


def test_accept_says_that_its_file_goes_after_the_others(project):
    result = project.compare(lambda _: [OLD], lambda _: [LESS], json="r.json")
    files, out = (Path(result.capture), Path(result.trace)), Path("accepted.yaml")
    assert "If samewire.yaml lists those, add it" in accept(*files, [1], [Path(result.rule_files[0])], out)
    assert "samewire.yaml" not in accept(*files, [1], [Path(result.rule_files[0]), out], out)
