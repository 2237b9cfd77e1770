import json

import pytest

from samewire.capture import Reader
from samewire.importers import import_files


class Imported:
    def __init__(self, path, told):
        reader = Reader(path)
        self.path, self.told, self.text = path, told, path.read_text()
        self.events, self.gaps = list(reader), reader.gaps
        self.requests = [event for event in self.events if event.kind == "request"]
        self.responses = [event for event in self.events if event.kind == "response"]


@pytest.fixture
def imported(tmp_path):
    """Imports bytes, or else a value as JSON."""

    def imported(content, redact=(), environ=None):
        source, out = tmp_path / "source", tmp_path / "capture.jsonl"
        source.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return Imported(out, import_files([source], out, redact, environ or {}))

    return imported
