"""What recording adds to an MCP server on stdio: to each call, and to its start."""

import json
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from benchmarks.rig import Rig, Row
from samewire.capture import Reader
from samewire.events import Response

# It answers each call with 1 KB of JSON inside a text, as a tool does, and with fresh ids in it.
_SERVER = """
import json, sys, uuid
for line in sys.stdin:
    notes = [{"id": str(uuid.uuid4()), "text": "lunch at noon, by the old harbour"} for _ in range(10)]
    result = {"content": [{"type": "text", "text": json.dumps({"notes": notes})}]}
    print(json.dumps({"jsonrpc": "2.0", "id": json.loads(line)["id"], "result": result}), flush=True)
"""


class _Session(NamedTuple):
    first_answer: float  # seconds from the start
    call: float  # the median of the later calls


def _session(bench: Rig, calls: int, *recorder: object) -> _Session:
    command = [*map(str, recorder), sys.executable, "-Sc", _SERVER]
    params = {"name": "list_notes", "arguments": {"token": secrets.token_urlsafe(32)}}
    pipe, seconds, began = subprocess.PIPE, [], time.perf_counter()
    with subprocess.Popen(command, env=bench.env, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        for number in range(calls + 1):
            call = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
            print(json.dumps(call), file=process.stdin, flush=True)
            if not process.stdout.readline():
                sys.exit(f"no answer on stdio:\n{process.stderr.read()}")
            seconds.append(time.perf_counter() - began)
            began = time.perf_counter()
        process.communicate()
    return _Session(seconds[0], median(seconds[1:]))


def _recorded_session(bench: Rig, calls: int) -> _Session:
    capture = bench.folder / "stdio.jsonl"
    capture.unlink(missing_ok=True)
    session = _session(bench, calls, "samewire", "record", "--capture", capture, "--stdio", "--")
    reader = Reader(capture)
    if sum(isinstance(event, Response) for event in reader) <= calls or reader.gaps:
        sys.exit(f"the capture lacks some of the {calls} answers: {reader.gaps}")
    return session


def stdio(bench: Rig) -> Iterator[Row]:
    calls = bench.sized(1000)
    _recorded_session(bench, 1)  # writes bytecode
    rounds = [(_session(bench, calls), _recorded_session(bench, calls)) for _ in range(bench.rounds)]
    direct, recorded = (_Session(*map(median, zip(*side, strict=True))) for side in zip(*rounds, strict=True))
    detail = f"{1000 * recorded.call:.2f} ms against {1000 * direct.call:.2f} ms, with a sync of the disk"
    yield Row("Recording over stdio: added to a call", 1000 * (recorded.call - direct.call), detail, unit=" ms")
    detail = f"{recorded.first_answer:.2f} s to the first answer against {direct.first_answer:.2f} s"
    yield Row(
        "Recording over stdio: added to the start", recorded.first_answer - direct.first_answer, detail, unit=" s"
    )
