"""A UUID that one run of the recorder knows to be secret, and another meets under a harmless name."""

import json
import uuid

import pytest

from samewire.capture import Reader
from samewire.model.tags import tags_in

SESSION, ORDER = str(uuid.uuid4()), str(uuid.uuid4())


def record(project, capture, **result):
    line = json.dumps({"jsonrpc": "2.0", "method": "note", "params": result})
    assert project.samewire("record", "--capture", capture, "--stdio", "--", "echo", line).code == 0


def tag_ids(path):
    return [tag.id for event in Reader(path) for tag in tags_in(event.body)]


@pytest.mark.parametrize("merged", [False, True])
def test_it_gets_one_tag_in_all_runs(project, merged):
    second = "second.jsonl" if merged else project.capture
    record(project, project.capture, session_id=SESSION)
    record(project, second, read_by=SESSION, order=ORDER)
    if merged:
        assert project.samewire("import", project.capture, second, "--out", project.capture).code == 0
    first, again = tag_ids(project.capture)
    assert first == again
    assert SESSION not in project.capture.read_text() and ORDER in project.capture.read_text()


def test_a_uuid_that_can_be_guessed_keeps_a_digest_that_cannot_be_tested(project):
    record(project, project.capture, session_id=str(uuid.uuid5(uuid.NAMESPACE_DNS, "ann")))
    assert [each[0] for each in tag_ids(project.capture)] == ["k"]
