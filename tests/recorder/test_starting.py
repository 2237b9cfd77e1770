"""A port takes connections before mitmproxy has finished starting. Neither a client nor a signal is lost meanwhile."""

import signal

import pytest

from samewire.capture import Reader
from samewire.shipped import ADDONS
from support import HOST, Server, answer, free_port, send

# Stretches the moment after the port opens, as an https upstream does on a busy machine.
SLOW_START = """
import asyncio, os

start_server = asyncio.start_server

async def start_slowly(*arguments, **options):
    server = await start_server(*arguments, **options)
    if number := os.environ.get("SIGNAL_AT_START"):
        os.kill(os.getpid(), int(number))
    await asyncio.sleep(1)
    return server

asyncio.start_server = start_slowly
"""


def slow_start(project):
    return {"PYTHONPATH": str(project.write("patch/sitecustomize.py", SLOW_START).parent)}


@pytest.mark.parametrize("addon", [False, True])
def test_a_stop_right_after_the_first_answer_finishes_the_capture(project, addon):
    with Server(answer({"n": 1})) as server:
        with project.recording(server.url, addon=addon, env=slow_start(project)) as recording:
            send(recording.port, "GET /first")
    reader = Reader(project.capture)
    assert ([event.kind for event in reader], reader.gaps) == (["request", "response"], [])
    log = recording.log.read_text()  # the probe that found the port open is a client too, and has left at once
    assert "stopped recording" in log and "warning" not in log, log


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("addon", [False, True])
def test_a_signal_during_the_start_stops_the_recorder_and_leaves_earlier_runs_whole(recorded, addon, number):
    before = list(Reader(recorded.capture))
    upstream, port = f"http://{HOST}:{free_port()}", free_port()
    words = ["samewire", "record", "--upstream", upstream, "--listen", f"{HOST}:{port}", "--capture", recorded.capture]
    if addon:
        words = ["mitmdump", "-s", ADDONS / "record.py", "--mode", f"reverse:{upstream}@{HOST}:{port}"]
        words += ["--set", f"record_capture={recorded.capture}"]
    ran = recorded.run(*words, env=slow_start(recorded) | {"SIGNAL_AT_START": str(number.value)})
    assert ran.code == 0 and "Traceback" not in ran.output, ran.output
    reader = Reader(recorded.capture)
    assert (list(reader), reader.gaps) == (before, [])
