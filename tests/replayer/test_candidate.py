"""A build that samewire starts: its port, when it is ready, and how it is stopped."""

import sys
from pathlib import Path

import pytest

import samewire
from samewire.model.errors import NotStarted
from samewire.replayer import candidate

SERVICE = """
import os, socket, sys
server = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
refusals = int(sys.argv[1])
while True:
    with server.accept()[0] as client:
        if request := client.recv(9999):
            refusals -= b"/health" in request
            status, body = ("503 No", '{"password": "Tulip9041x"}') if refusals >= 0 else ("200 OK", '{"n": 1}')
            head = f"HTTP/1.1 {status}\\r\\nContent-Type: application/json\\r\\nContent-Length: {len(body)}"
            client.sendall(f"{head}\\r\\nConnection: close\\r\\n\\r\\n{body}".encode())
"""
SERVE = f"{sys.executable} -IS service.py"


@pytest.fixture
def replay(recorded, monkeypatch):
    recorded.write("service.py", SERVICE)
    monkeypatch.chdir(recorded.folder)
    return lambda **flags: samewire.replay(recorded.capture, **flags)


def test_a_command_gets_a_port_and_is_asked_until_it_is_ready(replay, monkeypatch, capsys):
    monkeypatch.setattr(candidate, "_SAY_EVERY", 0)
    assert replay(start=f"echo $PORT > a; {SERVE} 2", ready="/health", stop="echo $PORT > b").verdict == "verified"
    assert Path("a").read_text() == Path("b").read_text()
    assert "still waiting" in capsys.readouterr().err
    assert replay(start=f"{SERVE} 2", strict=False).verdict == "diverged"


def test_a_build_that_is_never_ready_is_stopped_and_shows_its_last_answer(replay, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "Marigold7731")
    with pytest.raises(NotStarted, match=r"(?s)GET /health answered 503.*using") as raised:
        replay(start=f"echo using $DEPLOY_TOKEN; {SERVE} 9999", ready="/health", wait=1.5, stop="touch stopped; false")
    assert Path("stopped").exists()
    assert "Tulip" not in str(raised.value)
    assert "Marigold" not in str(raised.value)


def test_a_command_may_leave_the_service_in_the_background_if_there_is_a_way_to_stop_it(replay):
    start = f"(sleep 0.2; exec {SERVE} -1) & echo $! > pid"
    assert replay(start=start, stop="kill $(cat pid)").verdict == "verified"
    with pytest.raises(NotStarted, match="needs --stop"):
        replay(start="true")
    with pytest.raises(NotStarted, match="exited with code 3"):
        replay(start="exit 3", stop="true")


def test_a_failure_to_stop_is_no_verdict(replay):
    with pytest.raises(samewire.Unverified, match=r"(?s)--stop command exited with code 1.*in use"):
        replay(start=f"{SERVE} -1", stop="echo in use; false")


def test_an_interrupted_run_is_stopped(replay):
    with pytest.raises(ZeroDivisionError):
        replay(start=f"{SERVE} -1", stop="sleep 0.05; touch stopped", at=lambda step: 1 / 0)
    assert Path("stopped").exists()
