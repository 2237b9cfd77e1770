"""Scripts in real processes: their options under mitmdump, and a signal while one blocks."""

import signal

import pytest

from samewire.shipped import ADDONS
from support import Server, answer, wait_for

STAMPS = """
from mitmproxy import ctx
def load(loader): loader.add_option("stamp", int, 1, "A stamp.")
def request(flow): flow.request.headers["X-Stamp"] = str(ctx.options.stamp + 1)
"""
BLOCKS = "import pathlib, time\ndef request(flow): pathlib.Path('blocked').touch(), time.sleep(600)"


def under_mitmdump(url, *options):
    settings = ["replay_capture=capture.jsonl", f"replay_target={url}", "replay_script=edit.py", *options]
    return ["mitmdump", "-s", ADDONS / "replay.py", *(f"--set={each}" for each in settings)]


def test_set_gives_a_scripts_option_its_value(recorded):
    recorded.write("edit.py", STAMPS)
    with Server(answer({"n": 1})) as server:
        ran = recorded.run(*under_mitmdump(server.url, "stamp=41", "replay_header=X-Env: ci", "replay_jobs=2"))
    assert (ran.code, ran.stderr) == (0, "")
    assert [(each.headers["X-Stamp"], each.headers["X-Env"]) for each in server.received] == [("42", "ci")] * 2


@pytest.mark.parametrize("way_in", ["samewire", "mitmdump"])
def test_a_signal_ends_a_script_that_blocks(recorded, way_in):
    recorded.write("edit.py", BLOCKS)
    with Server(answer({"n": 1})) as server:
        command = ["samewire", "replay", "capture.jsonl", "--target", server.url, "--script", "edit.py"]
        with recorded.started(*command if way_in == "samewire" else under_mitmdump(server.url)) as process:
            wait_for((recorded.folder / "blocked").exists)
            process.send_signal(signal.SIGTERM)
            assert process.communicate(timeout=60)[1] == "samewire: stopped by SIGTERM before the end\n"
    assert process.returncode == 2
