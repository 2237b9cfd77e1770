"""`import` with several files."""

import random
import secrets
import shutil

import pytest

from samewire.capture import Header, Reader, Writer
from samewire.events import Request, Response
from samewire.importers import import_files
from samewire.model.errors import Unverified
from support import Server, answer, send


def capture(path, *events, origin="http://shop.test", gap="", **header):
    with Writer(path, Header(**header)) as writer:
        for event in events:
            writer.write(event.replace(origin=origin) if isinstance(event, Request) else event)
        if gap:
            writer.note_gap(gap)
    return path


def step(number, time, target, answered=None, body=""):
    yield Request(number, time, "peer", method="GET", target=target)
    yield Response(number, answered or time, "daemon", status=200, body=body or target)


def merged(folder, *paths):
    told = import_files(paths, folder / "merged.jsonl", [], {})
    reader = Reader(folder / "merged.jsonl")
    return list(reader), reader, told


def test_a_token_that_one_recorder_saw_issued_is_carried_to_a_step_of_another(project):
    def site():
        token = secrets.token_urlsafe()
        return lambda got: answer({"token": token} if got.method == "POST" else {"ok": token in str(got.headers)})

    daemon, left, right = site(), project.folder / "left.jsonl", project.folder / "right.jsonl"
    with Server(daemon) as one, Server(daemon) as two:
        with project.recording(one.url, "--capture", left) as a, project.recording(two.url, "--capture", right) as b:
            token = send(b.port, "POST /login").body.split(b'"')[3].decode()
            for port in (a.port, b.port):
                send(port, "GET /me", headers={"Authorization": f"Bearer {token}"})
            refusal = project.samewire("import", left, "--out", left)
    assert (refusal.code, "a recorder is writing it" in refusal.stderr) == (2, True)
    ran = project.samewire("import", left, right, "--out", project.capture)
    assert "Imported 3 steps" in ran.stdout and "--origin" not in ran.stdout
    assert project.replay(site()).code == 0


def test_every_exchange_stays_whole_and_in_the_order_of_time(tmp_path):
    rng, paths = random.Random(1), []
    for name in "abc":
        times = sorted(rng.uniform(1, 100) for _ in range(30))
        events = [e for n, at in enumerate(times, 1) for e in step(n, at, f"/{name}{n}", at + rng.uniform(0, 9))]
        paths.append(capture(tmp_path / name, *sorted(events, key=lambda event: event.time)))
    events, _, _ = merged(tmp_path, *paths)
    targets = {event.exchange: event.target for event in events if event.kind == "request"}
    assert list(targets) == list(range(1, 91))
    assert {event.exchange: event.body for event in events if event.kind == "response"} == targets
    assert [event.time for event in events] == sorted(event.time for event in events)


def test_gaps_rules_and_the_earliest_start_of_all_files_are_kept(tmp_path):
    one = capture(tmp_path / "one", *step(1, 5, "/a"), redaction=["shelf: secret"], started=5, machine="x")
    two = capture(tmp_path / "two", *step(1, 2, "/b"), gap="a write failed", started=2)
    _, reader, told = merged(tmp_path, one, two)
    assert ("shelf: secret" in reader.header.redaction, reader.header.started) == (True, 2)
    assert "a write failed" in reader.gaps[0] and "several machines" in told


def test_it_says_when_tags_or_origins_of_two_recorders_cannot_be_matched(tmp_path):
    def recorded(name, key, origin):
        return capture(tmp_path / name, *step(1, 1, f"/{name}", body=f"<REDACTED:k{key * 16}:short>"), origin=origin)

    first, rotated = recorded("a", "1", "http://10.0.0.1"), recorded("b", "1", "http://10.0.0.1")
    assert "key of its own" not in merged(tmp_path, first, rotated)[2]
    told = merged(tmp_path, first, recorded("c", "2", "http://10.0.0.2"))[2]
    assert "key of its own" in told and "--keep-host" in told


def test_a_copy_of_a_file_is_refused(tmp_path):
    shutil.copy(capture(tmp_path / "one", *step(1, 1, "/a")), tmp_path / "two")
    with pytest.raises(Unverified, match="hold the same traffic"):
        merged(tmp_path, tmp_path / "one", tmp_path / "two")
