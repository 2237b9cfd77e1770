"""The recorder's core, without mitmproxy: what it does at the stop."""

import asyncio
import subprocess
import sys
import uuid

from samewire import logs
from samewire.capture import Reader
from samewire.events import Request, Response
from samewire.recorder.exchange_writer import ExchangeWriter
from samewire.recorder.recording import Recording
from samewire.settings import RecordSettings

VALUE = str(uuid.UUID(int=0x1234567890ABCDEF1234567890ABCDEF, version=4))


def record(path, *exchanges):
    async def run():
        recording = Recording(path, RecordSettings(), {}, logs.get())
        for headers, body in exchanges:
            writer = ExchangeWriter(recording, "peer")
            writer.write(Request(0, 1.0, "peer", headers, method="GET", target="/"))
            writer.write(Response(0, 1.0, "daemon", (("Content-Length", str(len(body))),), body, status=200))
        recording.stop()

    asyncio.run(run())
    reader = Reader(path)
    return [event for event in reader if event.kind == "response"], reader.gaps


def test_the_core_does_not_import_mitmproxy():
    code = "import sys, samewire.recorder.exchange_writer; sys.exit('mitmproxy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_late_secret_leaves_every_repeat_of_a_body_that_is_stored_once(tmp_path):
    path, page = tmp_path / "capture.jsonl", f"{'some words ' * 2000} {VALUE}"
    answers, gaps = record(path, ((), page), ((), page), ((("Authorization", f"Bearer {VALUE}"),), "ok"))
    assert (VALUE not in path.read_text(), path.read_text().count("some words"), gaps) == (True, 2000, [])
    assert answers[0].body == answers[1].body and "<REDACTED:" in answers[1].body
    assert [answer.header("content-length") for answer in answers] == ["", "", "2"]


def test_a_long_stop_shows_its_progress_and_loses_nothing(tmp_path, monkeypatch, capsys):
    bodies = [f"{number} {'some words ' * 20_000}" for number in range(3)]
    record(tmp_path / "quick.jsonl", ((), "ok"))
    assert "still" not in capsys.readouterr().err
    monkeypatch.setattr("samewire.recorder.recording.PROGRESS_EVERY", 0)
    answers, gaps = record(tmp_path / "capture.jsonl", *(((), body) for body in bodies))
    assert ([answer.body for answer in answers], gaps) == (bodies, [])
    log = capsys.readouterr().err
    assert "still redacting the last large bodies percent=" in log and "still searching" in log


def test_the_clean_up_changes_only_the_lines_with_a_late_secret_wherever_they_stand(tmp_path):
    bodies = [f"{number} {'some words ' * 500}" for number in range(60)]
    bodies[30], bodies[55] = f"one {VALUE}", f"\udcff binary {VALUE}"
    used = ((("Authorization", f"Bearer {VALUE}"),), "ok")
    answers, gaps = record(tmp_path / "capture.jsonl", *(((), body) for body in bodies), used)
    changed = [number for number, body in enumerate(bodies) if answers[number].body != body]
    assert (changed, gaps) == ([30, 55], [])
    assert not any(VALUE in answer.body for answer in answers)
