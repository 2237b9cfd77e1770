"""The official MCP client and server on stdio, with a handshake and without one."""

import json
import os
import shlex
from pathlib import Path

import pytest

import samewire

PYTHON = os.environ.get("MCP_PYTHON", "")
PEERS = [PYTHON, "-I", str(Path(__file__).parents[1] / "peers" / "mcp_peers.py")]
# What must be in the capture, if the client really spoke that revision.
SIGNS = {
    "handshake": ["notifications/initialized", "sampling/createMessage", "notifications/progress"],
    "sessionless": ["2026-07-28", "requestState", "subscriptions/listen"],
}

pytestmark = pytest.mark.skipif(not PYTHON, reason="set MCP_PYTHON to a Python that has `mcp`, as `make test` does")


@pytest.mark.parametrize("revision", SIGNS)
def test_only_the_tool_that_changed_differs(revision, project):
    recorder = ["samewire", "record", "--capture", project.capture, "--stdio", "--"]
    ran = project.run(*PEERS, "drive", revision, *recorder, *PEERS, "serve", "old")
    assert ran.code == 0, ran.stderr
    recorded = project.capture.read_text()
    assert [sign for sign in SIGNS[revision] if sign not in recorded] == []
    assert not any(token in recorded for token in json.loads(ran.stdout))

    rules, trace = project.write("rules.yaml", "include: [mcp]"), project.folder / "trace.jsonl"
    start = shlex.join([*PEERS, "serve", "changed"])
    result = samewire.replay(project.capture, rules=rules, strict=False, trace=trace, start=start)
    assert [step.label for step in result.steps if step.outcome != "identical"] == ["tool count_words"], str(result)
