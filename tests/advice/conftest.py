import pytest

import samewire
from samewire.capture import Header, Writer
from samewire.vault import Vault
from support import Server, answer
from support.paper import REDACTION, ask, say, text


class Release:
    """A capture written on paper, and real replays of it. A step is a request line and an answer's body."""

    def __init__(self, folder):
        self.folder, self.capture, self.out = folder, folder / "capture.jsonl", folder / "out.yaml"
        self.traces = []

    def record(self, *steps, gap=0.01, overlap=False):
        """`gap` is the pause before each step. With `overlap`, all requests come before the first answer."""
        vault, events = Vault(REDACTION, {}), []
        for number, (line, body) in enumerate(steps, 1):
            status, body = body if isinstance(body, tuple) else (200, body)
            for event in (ask(line), say(body, status, Content_Type=self.media_type(body))):
                events.append(event.replace(exchange=number, time=1_700_000_000 + number * gap))
        with Writer(self.capture, Header(REDACTION.lines)) as writer:
            for event in events[::2] + events[1::2] if overlap else events:
                writer.write(vault.redact(event))

    @staticmethod
    def media_type(body):
        return "text/html" if str(body).startswith("<html") else "text/plain"

    def replay(self, *bodies, rules=(), capture=None):
        answers = [body if isinstance(body, tuple) else (200, body) for body in bodies]
        script = [answer(text(body), status, {"Content-Type": self.media_type(body)}) for status, body in answers]
        self.traces.append(self.folder / f"{len(self.traces)}.trace")
        with Server(*script) as server:
            settings = {"rules": list(rules), "trace": self.traces[-1], "strict": False}
            result = samewire.replay(capture or self.capture, server.url, **settings)
        self.sent = [request.target for request in server.received]
        return result

    def write(self, name, content):
        (self.folder / name).write_text(content)
        return self.folder / name

    def written(self):
        """The output's rules, without comments."""
        return [line.strip() for line in self.out.read_text().splitlines() if not line.strip().startswith("#")]


@pytest.fixture
def release(tmp_path):
    return Release(tmp_path)
