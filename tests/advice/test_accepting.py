import pytest

from samewire.advice import accept, promote
from samewire.capture import Reader
from samewire.model.errors import Unverified

OLD, NEW = {"state": "open", "n": 1, "tags": ["a", "b", "c"]}, {"state": "active", "n": 2, "tags": ["a", "c"], "x": 0}


def accepted(release, result, places, rules=()):
    numbers = [each.number for each in result.differences if places is None or each.place in places]
    return accept(release.capture, release.traces[-1], numbers, rules, release.out)


def test_just_the_chosen_differences_go_and_another_change_there_still_fails(release):
    release.record(("GET /a", OLD))
    assert "has 1 difference" in accepted(release, release.replay(NEW), {"$.state", "$.x", "$.tags[*]"})
    again = release.replay(NEW | {"state": "shut", "n": 1, "tags": ["a"]}, rules=[release.out])
    assert {each.place for each in again.differences} == {"$.state", "$.tags[*]"}


def test_a_new_line_keeps_the_verbs_of_the_rule_that_it_hides(release):
    release.record(("GET /a", {"v": [{"n": 1}, {"n": 1}]}))
    own = release.write("own.yaml", "everywhere:\n  n: any number\n")
    said = accepted(release, release.replay({"v": [{"n": 2}, {"n": None}]}, rules=[own]), None, [own])
    assert "now verified" in said
    assert release.written() == ["GET /a:", "$.v[*].n: [any number, becomes null from 1]"]


def test_a_change_in_many_endpoints_is_accepted_under_a_heading_that_hides_it_too(release):
    release.record(*((f"GET /{name}", {"n": 1}) for name in "abcd"))
    release.write("out.yaml", "# ours\r\nGET /b:\r\n  n: any number\r\n")
    result = release.replay({"n": "1"}, rules=[release.out])
    assert "now verified" in accepted(release, result, None, [release.out])
    assert release.out.read_bytes().startswith(b"# ours\r\nGET /b:\r\n  n: any number\r\n")


def test_a_number_that_the_report_lacks_is_refused(release):
    release.record(("GET /a", OLD))
    release.replay(NEW)
    with pytest.raises(Unverified, match="no difference 9: the report has 4"):
        accept(release.capture, release.traces[0], [1, 9], [], release.out)
    assert not release.out.exists()


def test_a_blocked_step_alone_cannot_be_accepted(release):
    release.record(
        ("POST /a", {"id": "0b9c1d52-7f0e-4c55-9a31-6d2f8e4b7a10"}), ("GET /a/0b9c1d52-7f0e-4c55-9a31-6d2f8e4b7a10", {})
    )
    assert [each.change for each in release.replay({}).differences] == ["removed", "blocked"]
    with pytest.raises(Unverified, match="blocked step"):
        accept(release.capture, release.traces[0], [2], [], release.out)


def test_a_promoted_trace_verifies_without_the_accepted_rules(release):
    release.record(("GET /a", OLD | {"load": 1}))
    noise, baseline = release.write("noise.yaml", "everywhere:\n  load: any number\n"), release.folder / "next.jsonl"
    result = release.replay(NEW | {"load": 2}, rules=[noise])
    with pytest.raises(Unverified, match="only a verified trace"):
        promote(release.capture, release.traces[0], [noise], baseline)
    assert not baseline.exists()
    accepted(release, result, None, [noise])
    said = promote(release.capture, release.traces[0], [noise, release.out], baseline)
    assert (said.count("out.yaml:"), said.count("noise.yaml:"), Reader(baseline).header.trace) == (4, 0, {})
    assert release.replay(NEW | {"load": 3}, rules=[noise], capture=baseline).verdict == "verified"
    assert release.replay(OLD | {"load": 3}, rules=[noise], capture=baseline).verdict == "diverged"


def test_a_trace_that_lacks_a_step_is_not_promoted(release):
    release.record(("GET /a", {}), ("POST /stop", {}))
    rules = [release.write("skip.yaml", "POST /stop: skip\n")]
    release.replay({}, rules=rules)
    with pytest.raises(Unverified, match="lacks step 2"):
        promote(release.capture, release.traces[0], rules, release.folder / "next.jsonl")
