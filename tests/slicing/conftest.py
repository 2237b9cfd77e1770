import json

import pytest

from samewire.capture import Header, Writer
from samewire.events import Request, Response
from samewire.protocols import label_of


class Traffic:
    """Builds a capture, a step at a time."""

    def __init__(self, path):
        self.path, self.events, self.steps = path, [], 0

    def step(self, line, body="", answer="", *, token="", status=200, headers=(), gives=(), **fields):
        """Adds a step, and returns its number."""
        self.steps += 1
        exchange = self.request(line, body, token=token, headers=headers, **fields)
        self.answer(exchange, answer, status, gives)
        return self.steps

    def request(self, line, body="", *, token="", headers=(), sender="peer", **fields):
        method, target = line.split()
        if token:
            headers = (*headers, ("Authorization", f"Bearer {self.tag(token)}"))
        exchange = len(self.events) + 1
        request = Request(exchange, 1.0, sender, tuple(headers), _text(body), method=method, target=target, **fields)
        self.events.append(request.replace(label=label_of(request), origin="http://shop.test"))
        return exchange

    def answer(self, exchange, body="", status=200, headers=(), sender="daemon"):
        self.events.append(Response(exchange, 1.0, sender, tuple(headers), _text(body), status=status))

    def log_in(self, user, token=""):
        credentials = {"user": user, "password": self.tag("shared_password")}
        return self.step("POST /login", credentials, {"token": self.tag(token or user)})

    @staticmethod
    def tag(name):
        return f"<REDACTED:{name}:long>"

    def saved(self, gap=""):
        with Writer(self.path, Header(started=0)) as writer:
            for event in self.events:
                writer.write(event)
            if gap:
                writer.note_gap(gap)
        return self.path


def _text(body):
    return body if isinstance(body, str) else json.dumps(body)


@pytest.fixture
def traffic(tmp_path):
    return Traffic(tmp_path / "capture.jsonl")
