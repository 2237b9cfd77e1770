"""The official MCP client and server, over each HTTP transport."""

import json
import os
import subprocess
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


@pytest.fixture(scope="module")
def peers():
    with subprocess.Popen([PYTHON, "-I", PEERS], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, json.loads(process.stdout.readline())
        finally:
            process.kill()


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
