"""Files that a release wrote open, whole, in every later one. Add a folder for each release, and never edit one."""

import json
from pathlib import Path

import pytest

import samewire
from samewire.capture import Reader

HERE = Path(__file__).parent
FIRST = HERE / "0.1.0"


@pytest.mark.parametrize("path", sorted(HERE.glob("*/*.jsonl")), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_every_event_of_a_stored_file_is_read_with_all_its_fields(path):
    stored = [line for line in map(json.loads, path.read_text().splitlines()) if "exchange" in line]
    reader = Reader(path)
    for line, event in zip(stored, reader, strict=True):
        assert bool(line.pop("base64", "")) <= bool(event.body)
        assert json.loads(json.dumps({name: getattr(event, name) for name in line})) == line
    assert stored and not reader.escapes


@pytest.mark.parametrize(
    ("name", "rules", "verdict", "alarms"),
    [("shop", [], "diverged", 3), ("shop", [FIRST / "rules.yaml"], "verified", 0), ("chat", [], "verified", 0)],
)
def test_a_stored_trace_keeps_its_verdict(name, rules, verdict, alarms):
    result = samewire.diff(FIRST / f"{name}.jsonl", FIRST / f"{name}.trace.jsonl", rules, strict=False)
    assert (result.verdict, sum(step.outcome != "identical" for step in result.steps)) == (verdict, alarms)
