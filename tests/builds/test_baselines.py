"""Whatever a baseline knows survives every command that writes one."""

import json
import random
import time

import pytest

from samewire.advice import accept, promote
from samewire.builds import old_side
from samewire.importers import import_files
from samewire.slicing import Slicer

A, B, C = (f"0b9c1d52-7f0e-4c55-9a31-6d2f8e4b7a1{n}" for n in range(3))


def alarms(result):
    return [step.label for step in result.steps if step.outcome not in ("identical", "skipped")]


def shop(run, **changed):
    """Answers by path, with one thing of each kind that `compare` can learn. `changed` plants a regression."""
    draw = random.Random(run)
    right = {"owner": A, "etag": "9f3a07c1b2", "size": 5, "names": list("klmnop"), "steady": 7, "busy": 200}
    now = right | changed
    answers = {
        "/owner": {"id": now["owner"]},
        "/stored": {"etag": now["etag"]},
        "/fresh": {"etag": draw.randbytes(5).hex()},
        "/items/1": {"size": draw.randrange(10**9), "names": draw.sample("abcdefgh", 8)},
        "/items/2": {"size": now["size"], "names": now["names"]},
        "/loads": {"loads": [draw.randrange(10**9), now["steady"]]},
        "/busy": (503 if run == 1 else now["busy"], {}),
        "/other": {"etag": draw.randbytes(5).hex()},
    }
    return lambda request: answers[request.target]


PATHS = ["/owner", "/stored", "/fresh", "/items/1", "/items/2", "/loads", "/busy"]
REGRESSIONS = {"owner": B, "etag": "04be77d2a9", "size": 6, "names": list("ponmlk"), "steady": 8, "busy": 500}


class Saved:
    """The files of one `compare` of the shop with itself."""

    def __init__(self, builds, name="", paths=PATHS):
        self.capture, self.rules, self.trace = (builds.folder / f"{name}{end}" for end in ("b.jsonl", "n.yaml", "t"))
        builds.record(*((f"GET {path}", {}) for path in paths))
        flags = {"save_capture": self.capture, "save_rules": self.rules, "trace": self.trace}
        assert builds.compare(shop, min_reproduced=50, **flags).verdict == "verified"


def promoted(builds, out):
    saved = Saved(builds)
    promote(saved.capture, saved.trace, [saved.rules], out)
    return [saved.rules]


def promoted_twice(builds, out):
    first, trace = builds.folder / "first.jsonl", builds.folder / "second.trace"
    rules = promoted(builds, first)
    builds.replay(first, lambda _: shop(20), rules=rules, trace=trace)
    promote(first, trace, rules, out)
    return rules


def imported(builds, out):
    saved = Saved(builds)
    import_files([saved.capture], out, [], {})
    return [saved.rules]


def sliced(builds, out):
    saved = Saved(builds, paths=["/other", *PATHS])
    Slicer(saved.capture).write(range(2, len(PATHS) + 2), out)
    return [saved.rules]


def merged_with_another_baseline(builds, out):
    parts = Saved(builds, "1", PATHS[:3]), Saved(builds, "2", PATHS[3:])
    import_files([part.capture for part in parts], out, [], {})
    return [part.rules for part in parts]


def merged_with_a_recording(builds, out):
    """Nothing is known of the recording's ETag, so it may still be fresh."""
    saved = Saved(builds)
    builds.record(("GET /other", {}))
    builds.replay(builds.capture, shop, trace=builds.folder / "other.trace")
    lenient = builds.folder / "lenient.yaml"
    lenient.write_text("GET /other:\n  header *: ignore\n  etag: ignore\n")
    promote(builds.capture, builds.folder / "other.trace", [lenient], builds.folder / "other.jsonl")
    import_files([builds.folder / "other.jsonl", saved.capture], out, [], {})
    return [saved.rules]


def joined_with_cat(builds, out):
    parts = Saved(builds, "1", PATHS[:3]), Saved(builds, "2", PATHS[3:])
    out.write_bytes(b"".join(part.capture.read_bytes() for part in parts))
    return [part.rules for part in parts]


@pytest.mark.parametrize(
    "make",
    [
        promoted,
        promoted_twice,
        imported,
        sliced,
        merged_with_another_baseline,
        merged_with_a_recording,
        joined_with_cat,
    ],
)
def test_the_next_capture_forgives_the_same_noise_and_catches_the_same_regressions(builds, make):
    out = builds.folder / "next.jsonl"
    rules = make(builds, out)
    same = builds.replay(out, lambda _: shop(30), rules=rules)
    assert (same.verdict, same.old_runs.runs) == ("verified", 3), str(same)
    assert [same.steps[number - 1].label for number in same.old_runs.unstable] == ["GET /busy"]
    broken = builds.replay(out, lambda _: shop(31, **REGRESSIONS), rules=rules)
    assert {(each.labels[0], each.place) for each in broken.differences} == {
        ("GET /owner", "$.id"),
        ("GET /stored", "$.etag"),
        ("GET /items/{id}", "$.size"),
        ("GET /items/{id}", "$.names"),
        ("GET /loads", "$.loads[*]"),
        ("GET /busy", "http status"),
    }


def test_a_time_that_moves_with_the_clock_still_may_after_promote_and_a_stored_one_may_not(builds, monkeypatch):
    monkeypatch.setattr(old_side, "CLOCK_TICK", 1.0)
    made, (saved, trace, out) = int(time.time()) - 86400, (builds.folder / name for name in "bto")

    def build(error):
        return lambda _: [{"created_at": made + error, "due_at": int(time.time()) + 3600}]

    builds.record(("GET /a", {}))
    builds.compare(build(0), save_capture=saved, trace=trace)
    promote(saved, trace, [], out)
    time.sleep(1)
    assert [each.place for each in builds.replay(out, build(1)).differences] == ["$.created_at"]


def test_an_accepted_id_is_the_stored_one_after_promote(builds):
    saved, accepted, out = Saved(builds), builds.folder / "accepted.yaml", builds.folder / "next.jsonl"
    builds.replay(saved.capture, lambda run: shop(run, owner=B), rules=saved.rules, trace=saved.trace)
    accept(saved.capture, saved.trace, [1], [saved.rules], accepted)
    promote(saved.capture, saved.trace, [saved.rules, accepted], out)
    assert alarms(builds.replay(out, lambda run: shop(run, owner=B), rules=saved.rules)) == []
    assert alarms(builds.replay(out, lambda run: shop(run, owner=C), rules=saved.rules)) == ["GET /owner"]


def test_a_rule_says_that_it_is_limited_and_covers_its_endpoint_without_those_words(builds):
    saved = Saved(builds)
    assert "$.size: [any number, where it varied]" in saved.rules.read_text()
    saved.rules.write_text(saved.rules.read_text().replace(", where it varied", ""))
    assert alarms(builds.replay(saved.capture, lambda run: shop(run, size=6), rules=saved.rules)) == []


def test_a_limited_rule_from_another_baseline_forgives_nothing(builds):
    noisy, steady = Saved(builds, "1"), Saved(builds, "2", ["/items/2"])
    assert alarms(builds.replay(steady.capture, lambda run: shop(run, size=6), rules=noisy.rules)) == [
        "GET /items/{id}"
    ]


def test_the_evidence_loses_a_value_that_import_is_told_to_hide(builds):
    saved, redact, out = Saved(builds), builds.folder / "redact.yaml", builds.folder / "next.jsonl"
    redact.write_text("everywhere:\n  $.id: secret\n")
    assert A in json.loads(saved.capture.read_text().splitlines()[0])["evidence"]["ids"]
    import_files([saved.capture], out, [redact], {})
    assert A not in out.read_text()
    assert alarms(builds.replay(out, shop, rules=saved.rules)) == []
    assert alarms(builds.replay(out, lambda run: shop(run, owner=B), rules=saved.rules)) == ["GET /owner"]


def as_version_2(capture, without_first_step=False):
    """Rewrites a baseline as release 0.2.0 would have stored it."""
    header, *events, footer = map(json.loads, capture.read_text().splitlines())
    evidence = header["evidence"]

    def number(step_id):
        return int(step_id.partition("-")[2])

    evidence.update(runs=3, steps=len(PATHS), unstable={number(k): v for k, v in evidence["unstable"].items()})
    for limit in evidence["limits"]:
        limit["verbs"].remove("where it varied")
        if "steps" in limit:
            limit["steps"] = list(map(number, limit["steps"]))
    events = [{key: value for key, value in event.items() if key != "id"} for event in events[2 * without_first_step :]]
    lines = [header | {"version": 2}, *events, footer | {"events": len(events)}]
    capture.write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_a_baseline_of_version_2_keeps_its_limits_and_unstable_steps(builds):
    saved = Saved(builds)
    as_version_2(saved.capture)
    saved.rules.write_text(saved.rules.read_text().replace(", where it varied", ""))
    assert list(builds.replay(saved.capture, shop, rules=saved.rules).old_runs.unstable) == [7]
    assert alarms(builds.replay(saved.capture, shop, rules=saved.rules)) == []
    assert len(builds.replay(saved.capture, lambda run: shop(run, **REGRESSIONS), rules=saved.rules).differences) == 6


def test_a_baseline_of_version_2_that_lost_a_step_by_hand_names_no_wrong_step(builds):
    saved = Saved(builds)
    as_version_2(saved.capture, without_first_step=True)
    saved.rules.write_text(saved.rules.read_text().replace(", where it varied", ""))
    result = builds.replay(saved.capture, shop, rules=saved.rules)
    assert (result.old_runs.unstable, alarms(result)) == ({}, ["GET /items/{id}", "GET /loads"])
