"""No process is left after `--start`, on any way out."""

import fcntl
import signal

import pytest

from support import Server, answer, free_port, wait_for

# It and its child share a lock, which the kernel frees only when both are gone.
CANDIDATE = """
import fcntl, http.server, os, pathlib, sys, time
port, mode = int(sys.argv[1]), sys.argv[2]
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
if not os.fork() or mode == "deaf":
    time.sleep(100)
if mode == "dies":
    sys.exit("no database")

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        pathlib.Path("asked").touch()
        time.sleep(100 * (mode == "hangs"))
        head = "HTTP/1.1 200 OK\\r\\nContent-Type: application/json\\r\\nContent-Length: 8\\r\\nConnection: close"
        self.wfile.write(f'{head}\\r\\n\\r\\n{{"n": {2 if mode == "differs" else 1}}}'.encode())

http.server.HTTPServer(("127.0.0.1", port), Handler).serve_forever()
"""


def command(project, mode):
    project.write("candidate.py", CANDIDATE)
    port = free_port()
    start = f"DB_PASSWORD=hunter2-secret python candidate.py {port} {mode}"
    return ["samewire", "replay", "capture.jsonl", "--target", f"http://127.0.0.1:{port}", "--start", start]


def all_gone(project):
    with (project.folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


@pytest.mark.parametrize(
    ("mode", "code", "said"),
    [("same", 0, "verified"), ("differs", 1, "DB_PASSWORD=***"), ("dies", 2, "no database"), ("deaf", 2, "127.0.0.1")],
)
def test_the_candidate_ends_with_the_replay(recorded, mode, code, said):
    ran = recorded.run(*command(recorded, mode), "--wait", 0.5 if mode == "deaf" else 60)
    assert ran.code == code, ran.output
    assert said in ran.output
    assert "hunter2" not in ran.output
    assert all_gone(recorded)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_candidate_ends_on_a_signal(recorded, number):
    with recorded.started(*command(recorded, "hangs")) as process:
        wait_for((recorded.folder / "asked").exists)
        process.send_signal(number)
        assert process.wait() == (-number if number == signal.SIGKILL else 2)
    wait_for(lambda: all_gone(recorded), "the candidate to end")


def test_a_server_that_already_has_the_port_is_not_taken_for_the_candidate(recorded):
    with Server(answer({"n": 1})) as stale:
        ran = recorded.samewire("replay", "capture.jsonl", "--target", stale.url, "--start", "sleep 60")
    assert (ran.code, stale.received) == (2, [])
