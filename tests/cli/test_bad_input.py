"""Bad input exits 2 with one line that names the cause: never 0, never 1, never a traceback."""

import json
import signal
import threading

import pytest

from samewire.shipped import ADDONS
from support import Server, answer, free_port, wait_for
from support.processes import NO_BYTECODE

SAME = answer({"n": 1})
LFS = "version https://git-lfs.github.com/spec/v1\noid sha256:" + "0" * 64 + "\nsize 12\n"


def assert_refused(ran, *words):
    assert ran.code == 2, ran.output
    assert len(ran.output.splitlines()) == 1, ran.output
    assert "internal error" not in ran.output
    for word in words:
        assert word in ran.output


def newer(text):
    header, rest = text.split("\n", 1)
    return json.dumps(json.loads(header) | {"version": 999}) + "\n" + rest


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        pytest.param(lambda text: "", "empty", id="empty"),
        pytest.param(lambda text: "name,price\nanvil,10\n", "not a", id="foreign"),
        pytest.param(lambda text: text[:-60], "best-effort", id="torn"),
        pytest.param(newer, "newer", id="newer"),
        pytest.param(lambda text: LFS, "LFS", id="lfs"),
        pytest.param(lambda text: text.replace("\n", "\n<<<<<<< HEAD\n", 1), "merge", id="merge"),
    ],
)
def test_a_damaged_capture_is_refused_before_anything_is_sent(recorded, damage, cause):
    recorded.capture.write_text(damage(recorded.capture.read_text()))
    with Server(SAME) as server:
        assert_refused(recorded.samewire("replay", "capture.jsonl", "--target", server.url), "capture.jsonl", cause)
    assert not server.received


def test_a_trace_with_a_damaged_header_is_refused(recorded):
    recorded.replay(SAME, flags=["--trace", "trace.jsonl"])
    header, rest = (recorded.folder / "trace.jsonl").read_text().split("\n", 1)
    fields = json.loads(header)
    fields["trace"]["until"] = "all"
    recorded.write("trace.jsonl", f"{json.dumps(fields)}\n{rest}")
    assert_refused(recorded.samewire("diff", "capture.jsonl", "trace.jsonl"), "trace.jsonl", "damaged")


def test_a_missing_capture_is_named(project):
    assert_refused(project.replay(SAME), "capture.jsonl")


def test_a_capture_with_crlf_line_ends_reads_the_same(recorded):
    recorded.capture.write_bytes(recorded.capture.read_bytes().replace(b"\n", b"\r\n"))
    assert recorded.replay(SAME).code == 0


def test_an_invalid_rule_is_named_by_file_and_line(recorded):
    recorded.write("rules.yaml", "everywhere:\n  id: any uid\n")
    assert_refused(recorded.replay(SAME, flags=["--rules", "rules.yaml"]), "rules.yaml:2:", "any uuid")
    assert_refused(recorded.samewire("check", "rules.yaml"), "rules.yaml:2:")


def test_a_run_that_sends_no_step_fails(recorded):
    recorded.write("rules.yaml", "GET /a: skip\nGET /b: skip\n")
    assert recorded.replay(SAME, flags=["--rules", "rules.yaml"]).code == 2


def test_a_dead_target_is_named(recorded):
    port = free_port()
    ran = recorded.samewire("replay", "capture.jsonl", "--target", f"http://127.0.0.1:{port}", "--wait", 0)
    assert_refused(ran, str(port))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("replay capture.jsonl --targe x", "--target"),
        ("replay capture.jsonl", "no target"),
        ("replay capture.jsonl --target 127.0.0.1:8000", "--target must be an http or https URL"),
        ("record --capture x", "either --upstream"),
        ("reply", "reply"),
    ],
)
def test_bad_usage_says_what_is_expected(project, words, cause):
    assert_refused(project.samewire(*words.split()), cause)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_no_verdict(recorded, number):
    with (
        Server(SAME, threading.Event()) as server,
        recorded.started("samewire", "replay", "capture.jsonl", "--target", server.url, "--json", "r.json") as process,
    ):
        wait_for(lambda: len(server.received) == 2)
        process.send_signal(number)
        assert process.communicate() == ("", f"samewire: stopped by {number.name} before the end\n")
    assert (process.returncode, recorded.json("r.json")["verdict"]) == (2, "unverified")


def test_a_bug_gives_its_type_and_our_line_but_not_its_message(project):
    bug = "import samewire.rules as r, samewire.cli as c; r.check = lambda _: {}['hunter2-secret']; c.main()"
    ran = project.run("python", "-c", bug, "check", "x")
    assert ran.code == 2
    assert ran.stderr.startswith("samewire: internal error: KeyError at samewire/cli/commands.py:")
    assert "hunter2" not in ran.output


def test_a_disk_that_fills_leaves_no_cut_report_and_the_differences_on_stdout(recorded):
    recorded.replay(answer({"n": 2}), flags=["--trace", "t.jsonl"])
    command = "ulimit -f 32; exec samewire diff capture.jsonl t.jsonl --json r.json --html r.html"
    ran = recorded.run("sh", "-c", command, env=NO_BYTECODE)
    assert (ran.code, recorded.json("r.json")["verdict"]) == (2, "unverified")
    assert "1. DIFFERENT" in ran.stdout and "r.html: cannot write the report" in ran.stdout
    page = (recorded.folder / "r.html").read_text()
    assert "<title>unverified" in page and page.endswith("</html>")


def test_check_against_a_capture_exits_2_for_a_rule_that_matches_nothing(recorded):
    recorded.write("r.yaml", "GET /a:\n  nn: ignore\n")
    ran = recorded.samewire("check", "r.yaml", "--capture", "capture.jsonl")
    assert (ran.code, ran.stderr) == (2, "r.yaml:2: 'nn' matches no place under 'GET /a'; did you mean 'n'?\n")


@pytest.mark.parametrize("flags", [["--trace"], ["--old", "exit 1", "--save-capture"], ["--old", "exit 1", "--trace"]])
def test_an_output_never_replaces_another_recording(recorded, flags):
    text = recorded.write("precious.jsonl", recorded.capture.read_text()).read_text()
    command = ["compare", "--new", "exit 1"] if "--old" in flags else ["replay"]
    ran = recorded.samewire(*command, "capture.jsonl", "--target", "http://127.0.0.1:1", *flags, "precious.jsonl")
    assert_refused(ran, "precious.jsonl", "a recorded capture")
    assert (recorded.folder / "precious.jsonl").read_text() == text


@pytest.mark.parametrize(
    ("command", "damage"),
    [
        (["import", "capture.jsonl", "--out"], ('"version":3', '"version":99')),
        (["replay", "capture.jsonl", "--target", "http://127.0.0.1:1", "--json"], ("{", "<<<<<<< HEAD\n{")),
    ],
)
def test_an_output_never_replaces_a_recording_that_cannot_be_read(recorded, command, damage):
    text = recorded.write("precious.jsonl", recorded.capture.read_text().replace(*damage, 1)).read_text()
    assert text != recorded.capture.read_text()
    assert_refused(recorded.samewire(*command, "precious.jsonl"), "precious.jsonl")
    assert (recorded.folder / "precious.jsonl").read_text() == text


def test_a_trace_replaces_a_trace_and_a_report_is_added_to_the_job_summary(recorded):
    summary = recorded.write("summary.md", "212 tests passed\n")
    recorded.env["GITHUB_STEP_SUMMARY"] = str(summary)
    for _ in range(2):
        assert recorded.replay(SAME, flags=["--trace", "trace.jsonl", "--markdown", "summary.md"]).code == 0
    assert summary.read_text().startswith("212 tests passed\n")
    assert len([line for line in summary.read_text().splitlines() if line.startswith("#") and "verified" in line]) == 2


@pytest.mark.parametrize(
    "words",
    [("samewire", "--help"), ("mitmdump", "-ns", ADDONS / "replay.py"), ("mitmdump", "-ns", ADDONS / "record.py")],
)
def test_a_system_without_the_calls_of_unix_is_refused(project, words):
    project.write("sitecustomize.py", "import sys\nsys.modules['fcntl'] = None\n")
    ran = project.run(*words, env={"PYTHONPATH": str(project.folder)})
    assert (ran.code, ran.stderr) == (2, "samewire: it runs on Linux and macOS; on Windows, use WSL\n")
