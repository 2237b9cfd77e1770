import pytest

import samewire
from samewire.capture import Header, Writer
from support import Server, answer
from support.paper import RECORDED_AT, REDACTION, recorded, say


class Bench:
    """A capture written on paper, and real replays of it through the API."""

    def __init__(self, folder):
        self.folder, self.capture, self.trace = folder, folder / "capture.jsonl", folder / "trace.jsonl"
        self.answers = [answer({})]

    def record(self, *steps):
        pairs = [(request, body if hasattr(body, "status") else say(body)) for request, body in steps]
        events = [each.replace(exchange=n, time=RECORDED_AT + n) for n, pair in enumerate(pairs, 1) for each in pair]
        with Writer(self.capture, Header(REDACTION.lines)) as writer:
            for event in recorded(events):
                writer.write(event)

    def script(self, source, name="edit.py"):
        (self.folder / name).write_text(source)
        return self.folder / name

    def replay(self, *answers, **flags):
        with Server(*answers or self.answers) as server:
            self.received, self.url = server.received, server.url
            return samewire.replay(self.capture, server.url, strict=False, trace=self.trace, **flags)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
