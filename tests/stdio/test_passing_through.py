"""To its client, the recorder is the server: the same bytes, stderr, signals and exit code."""

import os
import random
import signal
import socket
import subprocess
import sys

import pytest

from samewire.capture import Reader
from support import wait_for

RECORD = ("samewire", "record", "--capture", "capture.jsonl", "--stdio", "--")


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


def test_any_bytes_pass_between_files_with_stderr_and_the_exit_code(project):
    noise = random.Random(1).randbytes(20_000)
    data = b'{"jsonrpc":"2.0","id":1,"method":"a"}\r\n\n' + noise + b"x" * 200_000 + b"\n" + b"[" * 5000
    source, sink = project.folder / "in", project.folder / "out"
    source.write_bytes(data)
    with source.open() as stdin, sink.open("w") as stdout:
        with project.started(*RECORD, "sh", "-c", "cat; echo bye >&2; exit 7", stdin=stdin, stdout=stdout) as process:
            stderr = process.communicate(timeout=60)[1]
    assert (process.returncode, sink.read_bytes()) == (7, data)
    assert stderr.startswith("bye\n")
    reader = Reader(project.capture)
    assert list(reader)[-1].status == 7 and not reader.gaps


def test_a_socket_serves_as_stdin_and_stdout_as_under_node(project):
    ours, theirs = socket.socketpair()
    theirs.setblocking(False)
    with (
        ours,
        theirs,
        project.started(*RECORD, "sh", "-c", "read a; seq 300000 | tr -d '\n'", stdin=theirs, stdout=theirs),
    ):
        theirs.close()
        ours.sendall(b"go\n")
        assert ours.makefile().read() == "".join(map(str, range(1, 300_001)))


def test_a_signal_to_the_group_reaches_the_server_once_and_ends_the_recorder_as_it_ends_the_server(project):
    server = (
        "import signal, sys\nsignal.signal(signal.SIGUSR1, lambda *_: print('usr1'))\nfor l in sys.stdin: print('echo')"
    )
    with project.started(*RECORD, sys.executable, "-uc", server, stdin=subprocess.PIPE, process_group=0) as process:
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() == "echo\n"
        os.killpg(process.pid, signal.SIGUSR1)
        assert process.stdout.readline() == "usr1\n"
        process.terminate()
        assert (process.wait(60), process.stdout.read()) == (-signal.SIGTERM, "")
    reader = Reader(project.capture)
    assert list(reader)[-1].body == "SIGTERM" and not reader.gaps


def test_killing_the_recorder_kills_the_server_and_keeps_every_answer_that_the_client_got(project):
    server = """read a; echo '{"jsonrpc":"2.0","id":1,"result":'$$'}'; exec sleep 300"""
    with project.started(*RECORD, "sh", "-c", server, stdin=subprocess.PIPE) as process:
        print('{"jsonrpc":"2.0","id":1,"method":"pid"}', file=process.stdin, flush=True)
        answer = process.stdout.readline().strip()
        process.kill()
        wait_for(lambda: not is_running(answer.rpartition(":")[2][:-1]), "the server's end")
    assert list(Reader(project.capture))[-1].body == answer


def test_it_ends_with_the_server_though_the_input_is_open_and_a_child_holds_the_output(project):
    with project.started(*RECORD, "sh", "-c", "sleep 300 2>&- & echo $!", stdin=subprocess.PIPE) as process:
        child = int(process.stdout.readline())
        try:
            assert process.wait(60) == 0 and is_running(child)
        finally:
            os.kill(child, signal.SIGKILL)


def test_it_starts_without_mitmproxy(project):
    ran = project.run(*RECORD, "true", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (ran.code, ran.stdout) == (0, "")
    assert "samewire.recorder.stdio" in ran.stderr and "mitmproxy" not in ran.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--capture c.jsonl --stdio", "--stdio and a command go together"),
        ("--capture c.jsonl -- touch started", "--stdio and a command go together"),
        ("--stdio -- touch started", "no capture"),
        ("--capture c.jsonl --filter ~q --stdio -- touch started", "--filter is for recording through a proxy"),
        ("--capture missing/c.jsonl --stdio -- touch started", "cannot write missing/c.jsonl"),
        ("--capture c.jsonl --stdio -- no-such-server", "cannot start no-such-server: No such file"),
    ],
)
def test_a_mistake_is_one_line_on_stderr_and_starts_nothing(project, words, message):
    ran = project.samewire("record", *words.split())
    assert (ran.code, ran.stdout, ran.stderr.count("\n")) == (2, "", 1)
    assert message in ran.stderr
    assert not (project.folder / "started").exists()
