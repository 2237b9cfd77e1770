"""Do `inspect` and `slice` stay small and linear on a day's traffic of many users?"""

import json
import secrets
import time
import uuid
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

from benchmarks.captures import Exchange, write_capture
from benchmarks.rig import Rig, Row
from samewire.events import Request, Response

SESSIONS = 200
COMMANDS = {
    "inspect": ["inspect"],
    "slice --session": ["slice", "--session", "7", "--out", "part.jsonl"],
    "slice --shard": ["slice", "--shard", "1/4", "--out", "part.jsonl"],
    "slice --cover": ["slice", "--cover", "--out", "part.jsonl"],
}
_JSON = ("Content-Type", "application/json")


def _session(user: int) -> Iterator[tuple[str, str, object, object]]:
    """Yields the token, request line, request body and answer of each step of a user who never stops."""
    token = secrets.token_urlsafe()
    yield "", "POST /login", {"user": f"user{user}", "password": secrets.token_urlsafe(9)}, {"token": token}
    for number in count():
        ticket = {"id": str(uuid.uuid4()), "title": f"Ticket {number}", "text": "The printer jams. " * 40}
        yield token, "POST /tickets", {"title": ticket["title"]}, ticket
        yield token, f"GET /tickets/{ticket['id']}", "", ticket
        yield token, f"POST /tickets/{ticket['id']}/close", "", {}
        yield token, "GET /tickets", "", [ticket]


def _exchanges(steps: int) -> Iterator[Exchange]:
    """Lets the users take turns."""
    turns = (step for one_each in zip(*map(_session, range(SESSIONS)), strict=True) for step in one_each)
    for number, (token, line, sent, answered) in enumerate(islice(turns, steps), 1):
        method, target = line.split()
        headers = [("Host", "shop.test"), _JSON]
        if token:
            headers.append(("Authorization", f"Bearer {token}"))
        body = json.dumps(sent) if sent else ""
        request = Request(number, time.time(), "peer", tuple(headers), body, method=method, target=target)
        response = Response(number, time.time(), "daemon", (_JSON,), json.dumps(answered), status=200)
        yield request.replace(origin="http://shop.test"), response


def measure(bench: Rig) -> Iterator[Row]:
    steps = bench.sized(100_000)
    few, many = (_capture(bench, each) for each in (steps // 10, steps))
    for title, words in COMMANDS.items():
        small, big = bench.run("samewire", *words, few), bench.run("samewire", *words, many)
        detail = f"{steps:,} steps of {SESSIONS} sessions in {big.cpu:.2f} s against {small.cpu:.2f} s"
        yield Row(f"{title}, 10 times the steps: CPU", big.cpu / small.cpu, detail, most=12)
        detail = f"against {small.megabytes:.0f} MB"
        yield Row(f"{title}, 10 times the steps: memory", big.megabytes, detail, most=300, unit=" MB")


def _capture(bench: Rig, steps: int) -> Path:
    return write_capture(bench.folder / f"sessions-{steps}.jsonl", _exchanges(steps))
