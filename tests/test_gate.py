"""addons/replay.py under stock mitmdump, whose own exit codes are all wrong for a gate."""

import threading

import pytest

from samewire.shipped import ADDONS
from support import Server, answer, wait_for

SAME, CHANGED = answer({"n": 1}), answer({"n": 2})
MITMDUMP = ["mitmdump", "-s", ADDONS / "replay.py", "--listen-host", "127.0.0.1"]


def command(server, *options):
    options = ["replay_capture=capture.jsonl", f"replay_target={server.url}", *options]
    return MITMDUMP + [word for option in options for word in ("--set", option)]


def test_variables_are_enough_and_no_port_is_opened(recorded):
    with Server(SAME) as server:
        env = {"SAMEWIRE_CAPTURE": "capture.jsonl", "SAMEWIRE_TARGET": server.url}
        ran = recorded.run(*MITMDUMP, "-p", server.port, env=env)  # binding this port would fail
    assert (ran.code, ran.stderr) == (0, "")
    assert ran.stdout.endswith("  total      2\n  identical  2\n  divergent  0\n  errored    0\n")


def test_a_divergence_exits_1_and_says_what_drifted(recorded):
    with Server(SAME, CHANGED) as server:
        ran = recorded.run(*command(server))
    assert ran.code == 1
    assert "Drifted:\n  GET /b" in ran.stdout


@pytest.mark.parametrize(
    ("option", "cause"),
    [("replay_rulez=x", "did you mean 'replay_rules'"), ("replay_allow_best_effort=maybe", "replay_allow_best_effort")],
)
def test_a_bad_option_exits_2_and_leaves_no_stale_report(recorded, option, cause):
    recorded.write("r.json", '{"verdict": "verified"}')
    with Server(SAME) as server:
        ran = recorded.run(*command(server, option, "replay_json=r.json"))
    assert (ran.code, len(ran.stderr.splitlines()), server.received) == (2, 1, [])
    assert cause in ran.stderr
    assert recorded.json("r.json")["verdict"] == "unverified"


def test_a_cancelled_job_exits_2(recorded):
    with Server(threading.Event()) as server, recorded.started(*command(server)) as process:
        wait_for(lambda: server.received)
        process.terminate()
        assert process.wait() == 2


@pytest.mark.parametrize("source", ["import absent_module", "import os, time; os.kill(os.getpid(), 15); time.sleep(9)"])
def test_a_failure_or_a_signal_during_import_exits_2(project, source):
    project.write("broken/samewire.py", source)
    ran = project.run(*MITMDUMP, "-n", env={"PYTHONPATH": "broken"})
    assert (ran.code, len(ran.stderr.splitlines())) == (2, 1)


def test_options_can_be_listed_without_a_replay(project):
    ran = project.run(*MITMDUMP, "--options")
    assert (ran.code, ran.stderr) == (0, "")


@pytest.mark.parametrize(("body", "code"), [({"n": 1, "tax": 2}, 0), ({"n": 2, "tax": 2}, 1)])
def test_the_option_lets_an_addition_pass_and_no_other_change(recorded, body, code):
    with Server(SAME, answer(body)) as server:
        ran = recorded.run(*command(server, "replay_allow_additions=true"))
    assert ran.code == code and "1 addition (allowed)" in ran.stdout
