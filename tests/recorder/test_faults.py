"""Whatever fails, traffic goes on, nothing plain is written, and the capture says what it lacks."""

import resource
import signal
import socket
import sys

import pytest

from samewire.capture import Reader
from samewire.events import UNREACHED
from samewire.shipped import ADDONS
from support import HOST, Server, answer, free_port, listening, send, strain, wait_for
from support.processes import NO_BYTECODE
from support.sockets import EVENT_STREAM, chunk

SECRET = "s3cr3t-Wq81mZ0x"


def stored(project):
    reader = Reader(project.capture)
    return list(reader), "\n".join(reader.gaps)


def patched(project, code):
    """The environment of a Python that runs `code` first."""
    return {"PYTHONPATH": str(project.write("patch/sitecustomize.py", code).parent)}


def test_at_the_cap_it_warns_once_and_replay_refuses_the_capture(project):
    with Server(strain.KILOBYTE) as server, project.recording(server.url, "--cap", "10KB") as recording:
        assert {send(recording.port).status for _ in range(20)} == {200}
    events, gaps = stored(project)
    assert project.capture.stat().st_size <= 10 << 10
    assert f"{20 - sum(event.kind == 'response' for event in events)} times: the capture reached its cap" in gaps
    assert recording.log.read_text().count("gap:") == 1
    refusal = project.replay(strain.KILOBYTE)
    assert (refusal.code, "best-effort" in refusal.output, "its cap" in refusal.output) == (2, True, True)
    assert project.replay(strain.KILOBYTE, flags=["--allow-best-effort"]).code == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_is_a_gap_and_recording_resumes_when_there_is_room(project):
    with Server(strain.KILOBYTE) as server, project.recording(server.url, env=NO_BYTECODE) as recording:
        send(recording.port, "GET /before")
        for target, room in (("/during", project.capture.stat().st_size + 100), ("/after", resource.RLIM_INFINITY)):
            resource.prlimit(recording.process.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
            assert send(recording.port, f"GET {target}").status == 200
    assert list(strain.answered(project.capture)) == ["/before", "/after"]
    [gap] = stored(project)[1].splitlines()
    assert "a write failed" in gap


HELD_DISK = """
import os, stat, time
def fsync(descriptor, real=os.fsync):
    while stat.S_ISREG(os.fstat(descriptor).st_mode) and os.path.exists("hold"):
        time.sleep(0.01)
    real(descriptor)
os.fsync = fsync
"""


@pytest.mark.parametrize(
    "last", [b"Content-Length: 2\r\n\r\nok", b"Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n"]
)
def test_an_answer_waits_for_the_disk_but_not_for_ever(project, last):
    with Server(b"HTTP/1.1 200 OK\r\n" + last) as server:
        with project.recording(server.url, env=patched(project, HELD_DISK)) as recording:
            hold = project.write("hold", "")
            assert send(recording.port).body == b"ok"
            assert "the disk is slow" in recording.log.read_text()  # so the answer had waited until then
            assert send(recording.port).body == b"ok"
            hold.unlink()
    assert (strain.answered(project.capture), stored(project)[1]) == ({"/": 2}, "")


def test_what_a_stuck_disk_cannot_take_is_dropped_and_counted(project):
    small = HELD_DISK + "import samewire.recorder.journal as j; j.BACKLOG, j.PATIENCE = 3000, 0.05"
    with Server(strain.KILOBYTE) as server, project.recording(server.url, env=patched(project, small)) as recording:
        hold = project.write("hold", "")
        assert {send(recording.port).status for _ in range(10)} == {200}
        hold.unlink()
    assert f"{10 - strain.answered(project.capture).total()} times: the disk fell too far behind" in stored(project)[1]


def test_a_body_that_is_slow_to_redact_holds_up_nobody_and_its_secrets_are_known_in_order(project):
    slow = """
import os, time, samewire.vault as v
def redact(self, event, real=v.Vault.redact):
    while len(event.body) > 200_000 and os.path.exists("hold"):
        time.sleep(0.01)
    return real(self, event)
v.Vault.redact = redact
"""
    with Server(answer({"token": SECRET, "rest": " " * 200_000}), answer(f"you have {SECRET}")) as server:
        with project.recording(server.url, env=patched(project, slow)) as recording:
            hold = project.write("hold", "")
            assert [send(recording.port, line).status for line in ("GET /large", "GET /next")] == [200, 200]
            recording.process.terminate()
            hold.unlink()
            assert recording.process.wait(60) == 0
    assert (list(strain.answered(project.capture)), stored(project)[1]) == (["/large", "/next"], "")
    assert SECRET not in project.capture.read_text()
    assert "proved secret" not in recording.log.read_text()


def test_a_daemon_that_is_down_or_breaks_off_is_a_gap_until_it_is_back(project):
    port = free_port()
    with project.recording(f"http://{HOST}:{port}") as recording:
        assert send(recording.port).status == 502
        with Server([answer("whole")[:-2], None], answer("back"), port=port):
            assert [send(recording.port).status for _ in range(2)] == [502, 200]
    events, gaps = stored(project)
    assert [(event.kind, event.sender) for event in events[1::2]] == [("end", "daemon")] * 2 + [("response", "daemon")]
    assert (events[1].error, "broke" in events[3].error) == (UNREACHED, True)
    assert "could not be reached" in gaps
    assert "no complete answer" in gaps


def test_a_client_that_leaves_is_no_gap(project):
    with Server(60.0) as server, project.recording(server.url) as recording:
        for request in (b"POST /unsent HTTP/1.1\r\nContent-Length: 9\r\n\r\npart", b"GET /sent HTTP/1.1\r\n\r\n"):
            with socket.create_connection((HOST, recording.port)) as client:
                client.sendall(request)
                wait_for(lambda request=request: server.received or b"unsent" in request)
        wait_for(lambda: '"kind":"end"' in project.capture.read_text())
    events, gaps = stored(project)
    assert [(event.kind, event.sender) for event in events] == [("request", "peer"), ("end", "peer")]
    assert (events[0].target, gaps) == ("/sent", "")


def test_a_client_that_stops_sending_at_once_is_answered(project):
    with Server(answer("ok")) as server, project.recording(server.url) as recording:
        recording.process.send_signal(signal.SIGSTOP)  # so that it reads the request and the close together
        with socket.create_connection((HOST, recording.port), 60) as client:
            client.sendall(b"POST /orders HTTP/1.1\r\n\r\n")
            client.shutdown(socket.SHUT_WR)
            recording.process.send_signal(signal.SIGCONT)
            assert client.makefile("rb").read() == answer("ok")
    events, gaps = stored(project)
    assert ([event.kind for event in events], gaps) == (["request", "response"], "")


def test_a_body_that_cannot_be_read_passes_but_is_not_stored(project):
    broken = answer(SECRET.encode() * 2000, headers={"Content-Encoding": "gzip"})
    with Server(answer("ok"), broken) as server, project.recording(server.url, "--body-limit", "64KB") as recording:
        assert send(recording.port, "PUT /large", SECRET * 5000).body == b"ok"
        assert send(recording.port).body == SECRET.encode() * 2000
    assert server.received[0].body == SECRET.encode() * 5000
    assert SECRET not in project.capture.read_text()
    events, gaps = stored(project)
    assert [event.kind for event in events] == ["request", "end"]
    assert "a request is over the body limit" in gaps
    assert "could not be decompressed" in gaps


def test_deep_nesting_is_redacted_as_text(project):
    body = b'{"a":' * 50_000 + b'{"password": "%s"}' % SECRET.encode() + b"}" * 50_000
    with Server(answer(body, headers={"Content-Type": "application/json"})) as server:
        with project.recording(server.url) as recording:
            assert send(recording.port).body == body
    assert SECRET not in project.capture.read_text()
    assert stored(project)[1] == ""


def test_too_many_secrets_are_a_gap(project):
    env = patched(project, "import samewire.vault.store.secrets as store; store.MAX_SECRETS = 5")
    with Server(answer("ok")) as server, project.recording(server.url, env=env) as recording:
        strain.load(recording.port, 1, range(20), [], strain.token_of)
    assert "more secrets than the vault holds" in stored(project)[1]
    assert not any(strain.token_of(number) in project.capture.read_text() for number in range(20))


def test_a_bug_of_ours_breaks_no_stream_and_quotes_nothing(project):
    bug = "import samewire.vault as v; v.Vault.redact = lambda _, event: {}[event.body] if event.body else event"
    with Server(EVENT_STREAM + chunk(f"data: {SECRET}\n\n".encode()) + chunk(b"")) as server:
        with project.recording(server.url, env=patched(project, bug)) as recording:
            assert SECRET.encode() in send(recording.port).body
    assert SECRET not in project.capture.read_text() + recording.log.read_text()
    assert "samewire failed on an exchange (KeyError" in stored(project)[1]


def test_a_second_recorder_is_refused_and_a_later_one_appends_after_a_torn_line(recorded):
    with recorded.capture.open("a") as file:
        file.write('{"kind": "hea')
    with Server(answer("ok")) as server, recorded.recording(server.url) as recording:
        second = recorded.samewire(
            "record", "--upstream", server.url, "--listen", free_port(), "--capture", recorded.capture
        )
        send(recording.port, "GET /c")
    assert (second.code, "another recorder is writing it" in second.stderr) == (2, True)
    assert list(strain.answered(recorded.capture)) == ["/a", "/b", "/c"]
    assert stored(recorded)[1] == f"a torn line ({recorded.capture}:7)"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--filter", "~u ("], "not a mitmproxy filter"),
        (["--filter", "!~c 404"], "cannot use ~c"),
        (["--ca", "notes.txt"], "holds no PEM certificate"),
        (["--cert", "notes.txt"], "notes.txt"),
        (["--capture", "notes.txt"], "not a samewire capture"),
        (["--set", "keep_host_headr=true"], "did you mean 'keep_host_header'"),
        (["--listen", "BUSY"], "already in use"),
    ],
)
def test_a_mistake_at_the_start_is_one_line_and_changes_no_file(recorded, flags, complaint):
    notes, before = recorded.write("notes.txt", "notes\n"), recorded.capture.read_bytes()
    with Server(answer("ok")) as server:
        flags = [server.port if word == "BUSY" else word for word in flags]
        usual = ["--upstream", server.url, "--listen", free_port(), "--capture", recorded.capture]
        ran = recorded.samewire("record", *usual, *flags)
    assert (ran.code, len(ran.output.splitlines())) == (2, 1), ran.output
    assert complaint in ran.stderr
    assert (notes.read_text(), recorded.capture.read_bytes()) == ("notes\n", before)


def test_the_addon_refuses_a_misspelt_option_and_only_proxies_without_a_capture(project):
    port = free_port()
    mitmdump = ["mitmdump", "-q", "-s", ADDONS / "record.py", "--listen-host", HOST, "-p", port]
    ran = project.run(*mitmdump, "--set", "record_captur=x")
    assert (ran.code, "did you mean 'record_capture'" in ran.stderr) == (2, True)
    with Server(answer("ok")) as server, project.started(*mitmdump, "--mode", f"reverse:{server.url}") as process:
        wait_for(lambda: listening(port))
        assert send(port).body == b"ok"
        assert any("not recording" in line for line in process.stderr)


@pytest.mark.parametrize("addon", [False, True])
def test_a_stop_with_an_open_connection_prints_no_traceback(project, addon):
    with Server(answer({})) as server, socket.socket() as client:
        with project.recording(server.url, addon=addon) as recording:
            client.connect((HOST, recording.port))
            client.sendall(b"GET /a HTTP/1.1\r\nHost: shop\r\n\r\n")
            assert client.recv(100).startswith(b"HTTP/1.1 200")
    log = recording.log.read_text()
    assert "stopped recording" in log and "Traceback" not in log, log
