"""Files that a release wrote open, whole, in every later one. Add a folder for each release, and never edit one."""

import json
from pathlib import Path

import pytest

import samewire
from samewire.capture import Reader
from samewire.rules import load_redaction
from samewire.vault import Vault
from support.paper import ask

HERE = Path(__file__).parent


def stored_events(path):
    """Reads the lines as the manual describes them, without the product. What is stored once is filled in."""
    bodies, schemas = {}, {}
    for line in map(json.loads, path.read_text().splitlines()):
        if "body_id" in line:
            bodies[line.pop("body_id")] = line["body"]
        if "same_body" in line:
            line["body"] = bodies[line.pop("same_body")]
        if "schema_id" in line:
            line["schema"] = schemas.setdefault(line.pop("schema_id"), line.get("schema"))
        if "exchange" in line:
            yield line


@pytest.mark.parametrize("path", sorted(HERE.glob("*/*.jsonl")), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_every_event_of_a_stored_file_is_read_with_all_its_fields(path):
    stored, reader = list(stored_events(path)), Reader(path)
    stored.sort(key=lambda line: line["kind"] in ("table", "row"))  # a reader keeps these apart from the traffic
    for line, event in zip(stored, [*reader, *reader.rows], strict=True):
        assert bool(line.pop("base64", "")) <= bool(event.body)
        assert json.loads(json.dumps({name: getattr(event, name) for name in line})) == line
    assert stored and not reader.gaps


@pytest.mark.parametrize(
    ("name", "rules", "verdict", "alarms"),
    [
        ("0.1.0/shop", "", "diverged", 3),
        ("0.1.0/shop", "0.1.0/rules.yaml", "verified", 0),
        ("0.1.0/chat", "", "verified", 0),
        ("0.1.0/depot", "", "verified", 0),
        ("0.2.0/depot", "", "verified", 0),
        ("0.2.0/shop", "", "diverged", 3),
        ("0.2.0/shop", "0.2.0/rules.yaml", "verified", 0),
        ("0.2.0/compared", "0.2.0/noise.yaml", "diverged", 3),
        ("0.2.0/grpc", "", "diverged", 1),
        ("0.2.0/grpc", "0.2.0/rules.yaml", "verified", 0),
        ("0.2.0/signed", "", "verified", 0),
        ("0.2.0/stdio", "", "diverged", 1),
        ("0.2.0/stdio", "0.2.0/rules.yaml", "verified", 0),
        ("0.3.0/shop", "", "diverged", 3),
        ("0.3.0/rows", "0.3.0/rows.noise.yaml", "diverged", 5),
        ("0.3.0/rows", "0.3.0/rows.noise.yaml 0.3.0/rows.accepted.yaml", "verified", 0),
        ("0.3.0/probes", "0.3.0/probes.noise.yaml", "diverged", 3),
        ("0.3.0/press", "", "diverged", 1),
        ("0.3.0/changes", "", "diverged", 7),
        ("0.3.0/changes", "0.3.0/changes.accepted.yaml", "verified", 0),  # an accepted line is found by its wording
    ],
)
def test_a_stored_trace_keeps_its_verdict(name, rules, verdict, alarms):
    files = [HERE / each for each in rules.split()]
    result = samewire.diff(HERE / f"{name}.jsonl", HERE / f"{name}.trace.jsonl", files, strict=False)
    assert (result.verdict, sum(step.outcome != "identical" for step in result.steps)) == (verdict, alarms), str(result)


def test_a_stored_redaction_file_hides_and_keeps_the_same():
    hidden = {"us_ssn": "one-two", "customer": {"address": {"street": "Elm"}}, "door_ticket": "Vq3Zr8Lm1XcB7nKt"}
    kept = {"bus_ticket": "return", "commit": "Hx6Tb2Nw9QkR4mZc8LvD1sYg7JpF", "resume_token": "page-two"}
    vault = Vault(load_redaction([HERE / "0.2.0/redact.yaml"]), {})
    text = vault.redact(ask("POST /a", hidden | kept, X_Tenant_Key="acme-inc")).text()
    assert not any(value in text for value in ("one-two", "Elm", "Vq3Zr8Lm1XcB7nKt", "acme-inc"))
    assert all(value in text for value in kept.values())
