"""Builds that are functions, served on real sockets."""

import contextlib
import itertools

import pytest

import samewire
from samewire.builds import old_side
from samewire.capture import Header, Writer
from samewire.protocols import label_of
from samewire.vault import Vault
from support import Server, answer
from support.paper import REDACTION, ask, say


class Builds:
    """A build is a function of a run's number. It returns that run's answers, or a function that gives each."""

    def __init__(self, folder):
        self.folder, self.capture, self.sent = folder, folder / "capture.jsonl", []

    def record(self, *steps, together=0):
        """A step is a request, or its line, and the answer's body, or its status and body.

        The first `together` requests all come before any answer.
        """
        vault, events = Vault(REDACTION, {}), []
        for number, (request, body) in enumerate(steps, 1):
            request = ask(request) if isinstance(request, str) else request
            status, body = body if isinstance(body, tuple) else (200, body)
            for event in (request.replace(label=label_of(request)), say(body, status)):
                events.append(event.replace(exchange=number, time=1_700_000_000 + number / 100))
        events[: 2 * together] = events[: 2 * together : 2] + events[1 : 2 * together : 2]
        with Writer(self.capture, Header(REDACTION.lines)) as writer:
            for event in events:
                writer.write(vault.redact(event))

    def starter(self, build, first_run=0):
        runs = itertools.count(first_run)

        @contextlib.contextmanager
        def start():
            made = build(next(runs))
            script = [lambda request: _wire(made(request))] if callable(made) else map(_wire, made)
            with Server(*script) as server:
                yield server.url
            self.sent.append([request.target for request in server.received])

        return start

    def compare(self, old, new=None, **flags):
        """The new build's first run has the number 7. Without a new build, it is the old one."""
        flags = {"confirm": 0} | flags
        return samewire.compare(self.capture, self.starter(old), self.starter(new or old, 7), strict=False, **flags)

    def replay(self, capture, build, **flags):
        return samewire.replay(capture, self.starter(build, 8)(), strict=False, **flags)


def _wire(body):
    if isinstance(body, bytes):
        return body
    status, body = body if isinstance(body, tuple) else (200, body)
    return answer(body, status, {"Content-Type": "application/json"})


@pytest.fixture
def builds(tmp_path, monkeypatch):
    monkeypatch.setattr(old_side, "CLOCK_TICK", 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return Builds(tmp_path)
