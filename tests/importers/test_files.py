"""mitmproxy's flows, a capture to redact again, and files that are none of these."""

import gzip
import json

import pytest
from mitmproxy.io import FlowWriter
from mitmproxy.test import tflow

import samewire
from samewire.model.errors import Unverified
from support import HOST, Server, answer, free_port, listening, send, wait_for


def login(token):
    packed = gzip.compress(json.dumps({"token": token}).encode())
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    return answer(packed, headers=headers), lambda got: answer(
        {"ok": got.headers["Authorization"] == f"Bearer {token}"}
    )


def test_flows_that_mitmdump_wrote_replay_as_verified(project, imported):
    port, flows = free_port(), project.folder / "flows"
    with Server(*login("first-t0ken-value")) as server:
        words = ["mitmdump", "-q", "--mode", f"reverse:{server.url}", "--listen-host", HOST, "-p", port, "-w", flows]
        with project.started(*words) as process:
            wait_for(lambda: listening(port))
            send(port, "POST /login")
            send(port, "GET /me", headers={"Authorization": "Bearer first-t0ken-value"})
            process.terminate()
            process.wait()
    capture = imported(flows.read_bytes())
    assert "t0ken" not in capture.text
    with Server(*login("other-t0ken-value")) as server:
        assert samewire.replay(capture.path, server.url).verdict == "verified"
    cut = imported(flows.read_bytes()[:-20])
    assert len(cut.requests) == 1 and "flow 2" in cut.gaps[0]


def test_websocket_flows_keep_their_messages_and_others_are_left_out(imported, tmp_path):
    with (tmp_path / "flows").open("wb") as file:
        for flow in (tflow.ttcpflow(), tflow.twebsocketflow()):
            FlowWriter(file).add(flow)
    capture = imported((tmp_path / "flows").read_bytes())
    assert [event.kind for event in capture.events] == ["request", "response", *["message"] * 3, "end"]
    assert "no HTTP request (1)" in capture.told


def test_a_capture_is_redacted_again_and_keeps_its_tags_and_gaps(imported, tmp_path):
    line = {"ts": "2025-01-01T00:00:00Z", "tool": "a", "response": {"token": "abc-123-def", "shelf": "K-77-1234"}}
    first = imported(json.dumps(line).encode() + b'\n{"ts":')
    rules = tmp_path / "redact.yaml"
    rules.write_text("everywhere:\n  shelf: secret\n")
    second = imported(first.text.encode(), [rules])
    tag = first.responses[0].body.partition("<")[2].partition(">")[0]
    assert "K-77" in first.text and "K-77" not in second.text
    assert tag in second.text and "shelf: secret" in second.text and "a torn line" in second.gaps[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "is empty"),
        (b"\x89PNG", "is not a HAR file, mitmproxy flows"),
        (b'{"log": {\n"entries": [', "source:2: not a HAR file: its JSON is cut"),
        (b'{"log": {"entries": []}}', "holds no request"),
        (b'{"a":' * 100_000, "not a HAR file"),
        (b"12:hunter2", "flows are damaged"),
        (b"\x1f\x8bhunter2", "gzip file is cut"),
        (b'{"ts": "hunter2"}\n', "source:1: this is not a valid line"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_and_the_output_is_untouched(imported, tmp_path, content, cause):
    (tmp_path / "capture.jsonl").write_text("before")
    with pytest.raises(Unverified, match=cause) as refusal:
        imported(content)
    assert "hunter2" not in str(refusal.value)
    assert (tmp_path / "capture.jsonl").read_text() == "before"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["capture.jsonl", "source"]
