import json
import os
import pty
from pathlib import Path

import pytest

from support import Server, answer, send

SAME, CHANGED = answer({"n": 1}), answer({"n": 2})


def test_replay_and_diff_give_the_same_verdict_and_summary(recorded):
    replay = recorded.replay(SAME, CHANGED, flags=["--trace", "t.jsonl"])
    diff = recorded.samewire("diff", "capture.jsonl", "t.jsonl")
    summary = "Replay summary for capture.jsonl:\n  total      2\n  identical  1\n  divergent  1\n  errored    0\n"
    for ran in (replay, diff):
        assert (ran.code, ran.stderr) == (1, "")
        assert ran.stdout.endswith(summary)


def test_an_accepted_difference_verifies_and_its_trace_becomes_the_baseline(recorded):
    recorded.replay(SAME, CHANGED, flags=["--trace", "t.jsonl"])
    assert recorded.samewire("accept", "capture.jsonl", "t.jsonl", 1, "--out", "r.yaml").code == 0
    promoted = recorded.samewire("promote", "capture.jsonl", "t.jsonl", "--rules", "r.yaml", "--out", "next.jsonl")
    assert promoted.code == 0, promoted.output
    with Server(SAME, CHANGED) as server:
        assert (
            recorded.samewire("replay", env={"SAMEWIRE_CAPTURE": "next.jsonl", "SAMEWIRE_TARGET": server.url}).code == 0
        )


def test_the_rerun_command_stops_at_the_first_failure(recorded):
    with Server(CHANGED) as server:
        report = recorded.samewire("replay", "capture.jsonl", "--target", server.url, "--timeout", 7).stdout
        rerun = next(line for line in report.splitlines() if line.startswith("  rerun")).split()[1:]
        assert rerun[-4:] == ["--timeout", "7", "--until", "1"]
        assert recorded.run(*rerun).code == 1
    assert [request.target for request in server.received] == ["/a", "/b", "/a"]


def test_the_trace_of_the_old_build_serves_as_a_capture(project):
    """Staging had state that is gone, so only the old build can say what is right."""

    def build(token, total):
        def orders(request):
            return answer({"total": total}) if request.headers["Cookie"] == f"session={token}" else answer({}, 401)

        return answer({}, headers={"Set-Cookie": f"session={token}; HttpOnly"}), orders

    with Server(*build("staging-7f3a9c1e55", 412)) as staging, project.recording(staging.url) as recording:
        send(recording.port, "POST /login")
        send(recording.port, "GET /orders", headers={"Cookie": "session=staging-7f3a9c1e55"})
    assert project.replay(*build("oldbuild-90b2d4e6", 0), flags=["--trace", "old.jsonl"]).code == 1
    (project.folder / "old.jsonl").replace(project.capture)
    assert project.replay(*build("newbuild-1c8e7a42", 0)).code == 0
    assert project.replay(*build("newbuild-1c8e7a42", None)).code == 1


@pytest.mark.parametrize("mistake", [["--rules", "missing.yaml"], ["--wait", "soon"], ["--nonsense"]])
def test_an_earlier_report_does_not_survive_an_unverified_run(recorded, mistake):
    forms = ["json", "junit", "html", "markdown"]
    files = [recorded.write(f"report.{form}", "stale") for form in forms]
    flags = [word for form in forms for word in (f"--{form}", f"report.{form}")]
    assert recorded.replay(SAME, flags=mistake + flags).code == 2
    for file in files:
        assert "unverified" in file.read_text().lower()


@pytest.mark.parametrize("words", ["--json capture.jsonl", "capture.jsonl --trace ./capture.jsonl"])
def test_no_output_replaces_the_capture(recorded, words):
    before = recorded.capture.read_bytes()
    with Server(SAME) as server:
        assert recorded.samewire("replay", *words.split(), "--target", server.url).code == 2
    assert recorded.capture.read_bytes() == before


def test_an_unused_rule_fails_only_on_request(recorded):
    recorded.write("rules.yaml", "everywhere:\n  gone: ignore\n")
    assert recorded.replay(SAME, flags=["--rules", "rules.yaml", "--trace", "t.jsonl"]).code == 0
    ran = recorded.samewire(
        "diff", "capture.jsonl", "t.jsonl", "--fail-on-unused-rules", env={"SAMEWIRE_RULES": "rules.yaml"}
    )
    assert ran.code == 2
    assert "rules.yaml:2" in ran.stdout


def test_json_logs_give_the_verdict_on_stderr(recorded):
    line = json.loads(recorded.replay(SAME, flags=["--log-format", "json"]).stderr)
    assert (line["verdict"], line["identical"]) == ("verified", 2)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_progress_bar_and_colour_unless_no_color_is_set(recorded, no_color):
    reader, terminal = pty.openpty()
    env, shown = {"TERM": "xterm", "NO_COLOR": no_color}, b""
    with (
        Server([0.6, SAME], SAME) as server,
        recorded.started(
            "samewire", "replay", "capture.jsonl", "--target", server.url, env=env, stdout=terminal, stderr=terminal
        ),
    ):
        while b"errored" not in shown:
            shown += os.read(reader, 65536)
    os.close(reader), os.close(terminal)
    assert b"Replaying" in shown
    assert (b"\033[1;32mVerdict: verified" in shown) is not bool(no_color)


def test_a_reader_that_leaves_does_not_change_the_exit_code(recorded):
    with Server(SAME) as server, recorded.started("samewire", "replay", "capture.jsonl", "--target", server.url) as ran:
        ran.stdout.close()
        assert (ran.stderr.read(), ran.wait()) == ("", 0)


@pytest.mark.parametrize("words", ["--help", "check rules.yaml", "inspect capture.jsonl"])
def test_light_commands_import_nothing_heavy(recorded, words):
    recorded.write("rules.yaml", "everywhere:\n  id: any uuid\n")
    ran = recorded.samewire(*words.split(), env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}
    assert ran.code == 0
    assert not imported & {"mitmproxy", "rich", "jinja2", "structlog", "asyncio"}


def test_version_schema_addons_and_completion_answer(project):
    assert project.samewire("--version").stdout.startswith("samewire 0.")
    assert "$schema" in json.loads(project.samewire("schema").stdout)
    assert Path(project.samewire("addons", "replay").stdout.strip()).is_file()
    env = {"_SAMEWIRE_COMPLETE": "bash_complete", "COMP_WORDS": "samewire replay x --tar", "COMP_CWORD": "3"}
    assert project.samewire(env=env) == (0, "plain,--target\n", "")


def test_a_daemon_that_was_on_another_port_in_a_second_recording_is_the_same_origin(recorded):
    recorded.record({"GET /c": SAME})
    assert recorded.replay(SAME, flags=["--json", "r.json"]).code == 0
    assert recorded.json("r.json")["identical"] == 3
