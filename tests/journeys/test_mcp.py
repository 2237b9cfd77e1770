"""The official MCP client and server, over each HTTP transport."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

PYTHON = os.environ.get("MCP_PYTHON", "")
PEERS = Path(__file__).parents[1] / "peers" / "mcp_peers.py"
# What must be in the capture, if the client really used that transport.
TRANSPORTS = {
    "sse": ["endpoint", "sampling/createMessage", "elicitation/create"],
    "streamable": ["mcp-session-id", "sampling/createMessage", "elicitation/create", "notifications/progress"],
    "json": ["mcp-session-id", "delete"],
    "resumable": ["last-event-id"],
    "sessionless": ["2026-07-28", "mcp-param-note", "requestState", "subscriptions/listen"],
}

pytestmark = pytest.mark.skipif(not PYTHON, reason="set MCP_PYTHON to a Python that has `mcp`, as `make test` does")


@contextmanager
def running(script):
    with subprocess.Popen([PYTHON, "-I", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, json.loads(process.stdout.readline())
        finally:
            process.kill()


@pytest.fixture(scope="module")
def peers():
    with running(PEERS) as started:
        yield started


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_session_verifies_on_the_same_build_and_names_the_tool_that_changed(transport, peers, project, replay):
    process, urls = peers[0], peers[1][transport]
    with project.recording(urls["old"]) as recording:
        print(
            transport, f"http://127.0.0.1:{recording.port}{urlsplit(urls['old']).path}", file=process.stdin, flush=True
        )
        tokens = json.loads(process.stdout.readline())
    recorded = project.capture.read_text().lower()
    assert [sign for sign in TRANSPORTS[transport] if sign.lower() not in recorded] == []

    same = replay(project.capture, urls["same"], "include: [mcp]")
    assert same.verdict == "verified", str(same)
    assert not any(token in same.written for token in tokens)

    changed = replay(project.capture, urls["changed"], "include: [mcp]")
    assert (changed.verdict, changed.alarms) == ("diverged", ["tool count_words"]), str(changed)
    assert "count_words" in str(changed)


def test_a_login_with_oauth_is_recorded_whole_and_replays(project, replay):
    with running(PEERS.with_name("oauth_peers.py")) as (process, urls):
        with project.recording(urls["old"]) as recording:
            print(f"http://127.0.0.1:{recording.port}/mcp", file=process.stdin, flush=True)
            token = process.stdout.readline().strip()
        assert token and "warning" not in recording.log.read_text()
        assert not re.search(rf"(:|%3A){recording.port}\b(?!\.)", project.capture.read_text())

        same = replay(project.capture, urls["same"], "include: [mcp]")
        assert same.verdict == "verified", str(same)
        assert {"POST /consent", "POST /token"} <= {step.label for step in same.steps}
        assert token not in same.written
        assert replay(project.capture, urls["changed"], "include: [mcp]").alarms == ["tool total"]
