"""Whole journeys: real peers through the recorder, then replays to the same build and to changed ones."""

import pytest

import samewire
from support import Project


@pytest.fixture(scope="module")
def studio(tmp_path_factory, home):
    """A project for a recording that a module's tests share."""
    return Project(tmp_path_factory.mktemp("studio"), home)


@pytest.fixture
def replay(tmp_path):
    """Replays, and checks that `diff` comes to the same judgement from the trace."""

    def replay(capture, target, rules="", **flags):
        trace, rule_file = tmp_path / "trace.jsonl", tmp_path / "rules.yaml"
        rule_file.write_text(rules)
        live = samewire.replay(capture, target, [rule_file], strict=False, trace=trace, **flags)
        offline = samewire.diff(capture, trace, [rule_file], strict=False)
        assert [step.outcome for step in offline.steps] == [step.outcome for step in live.steps], f"{live}\n{offline}"
        live.alarms = [step.label for step in live.steps if step.outcome not in ("identical", "skipped")]
        live.written = trace.read_text() + capture.read_text() + str(live)
        return live

    return replay
