"""Clients of the server in peers/board.py, which start it through the recorder."""

import contextlib
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import samewire
from support import Project

BOARD = Path(__file__).parents[1] / "peers" / "board.py"


class Client:
    def __init__(self, process):
        self.process, self.last_id, self.token = process, 0, ""

    def tell(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def begin(self, method, **params):
        self.last_id += 1
        self.tell(id=self.last_id, method=method, params=params)

    def answer(self):
        while "result" not in (message := json.loads(self.process.stdout.readline())):
            if "id" in message:
                self.tell(id=message["id"], result="a title")
        return message["result"]

    def call(self, tool, **arguments):
        self.begin("tools/call", name=tool, arguments={"token": self.token, **arguments}, _meta={"progressToken": tool})
        return json.loads(self.answer()["content"][0]["text"])

    def log_in(self):
        self.begin("initialize")
        self.answer()
        self.tell(method="notifications/initialized")
        self.token = self.call("login")["token"]


class Board(Project):
    @contextlib.contextmanager
    def client(self, *flags):
        server = [sys.executable, "-IS", BOARD, self.folder]
        words = ["samewire", "record", "--capture", self.capture, *flags, "--stdio", "--", *server]
        with self.started(*words, stdin=subprocess.PIPE) as process:
            client = Client(process)
            client.log_in()
            yield client
            client.stderr = process.communicate(timeout=60)[1]

    def command(self, fault=""):
        return f'{shlex.join([sys.executable, "-IS", str(BOARD)])} "$SAMEWIRE_STATE" {fault}'

    def replayed(self, fault="", rules="", **flags):
        """Replays, and checks that `diff` comes to the same judgement from the trace."""
        trace, rule_file = self.folder / "trace.jsonl", self.write("rules.yaml", f"include: [mcp]\n{rules}")
        live = samewire.replay(
            self.capture, rules=rule_file, strict=False, trace=trace, start=self.command(fault), **flags
        )
        offline = samewire.diff(self.capture, trace, rule_file, strict=False)
        assert [step.outcome for step in offline.steps] == [step.outcome for step in live.steps], f"{live}\n{offline}"
        live.alarms = [step.label for step in live.steps if step.outcome not in ("identical", "skipped")]
        live.written = trace.read_text() + self.capture.read_text() + str(live)
        return live


@pytest.fixture
def board(tmp_path, home):
    return Board(tmp_path, home)


@pytest.fixture(scope="module")
def session(tmp_path_factory, home):
    """A board whose capture holds one client's session."""
    board = Board(tmp_path_factory.mktemp("session"), home)
    with board.client() as client:
        client.call("pin", text="café")
        client.call("pin", text="lunch")
        assert client.call("index") == "indexed"
        assert client.call("take") == ["café", "lunch"]
        assert client.call("title") == "a title"
    board.token = client.token
    return board
