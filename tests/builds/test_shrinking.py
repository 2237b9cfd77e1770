import secrets
import time
from datetime import UTC, datetime

import pytest

from samewire.builds import Goal, Runner, builds_of, old_side, shrink
from samewire.capture import Reader
from samewire.events import Request
from samewire.model.errors import Unverified
from samewire.settings import ReplaySettings

LINES = [f"POST /other/{name}" for name in "abcdefghij"]
LINES[2], LINES[7] = "POST /lock", "POST /unlock"


def build(broken):
    """The broken one stays locked. No value links the steps, so only trying can find them."""

    def run(number):
        seen = []

        def answer(request):
            seen.append(request.target)
            stuck = broken and "/lock" in seen and "/unlock" in seen
            return {"locked": stuck, "took": number} if request.method == "GET" else {}

        return answer

    return run


def shrunk(builds, step=11, budget=100, say=lambda _: None):
    builds.record(*[(line, {}) for line in LINES], ("GET /door", {"locked": False}), ("POST /late", {}))
    old, (new,) = builds_of([builds.starter(build(False))], "old", 3), builds_of([builds.starter(build(True))], "new")
    goal = Goal(step, builds.folder / "small.jsonl", budget, builds.folder / "noise.yaml")
    return shrink(builds.capture, goal, old, new, Runner(ReplaySettings(), {}), say)


def targets(builds):
    return [event.target for event in Reader(builds.folder / "small.jsonl") if isinstance(event, Request)]


def test_it_finds_the_steps_that_show_the_bug(builds):
    assert "(3, 8, 11)" in shrunk(builds)
    assert targets(builds) == ["/lock", "/unlock", "/door"]
    small, rules = builds.folder / "small.jsonl", builds.folder / "noise.yaml"
    verdicts = [builds.replay(small, build(broken), rules=rules).verdict for broken in (False, True)]
    assert verdicts == ["verified", "diverged"]


def test_it_keeps_to_its_budget_and_says_so(builds):
    assert "are spent" in shrunk(builds, budget=11)
    assert len(builds.sent) <= 11
    assert {"/lock", "/unlock", "/door"} < set(targets(builds))


def test_an_interruption_leaves_the_best_so_far(builds):
    def interrupt(text):
        if "11 steps" not in text:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        shrunk(builds, say=interrupt)
    assert 3 <= len(targets(builds)) < 11


@pytest.mark.parametrize(("step", "message"), [(2, "does not differ"), (13, "there is no step 13")])
def test_a_step_without_a_difference_is_refused(builds, step, message):
    with pytest.raises(Unverified, match=message):
        shrunk(builds, step)
    assert not (builds.folder / "small.jsonl").exists()


def test_what_is_fresh_in_every_run_may_be_fresh_against_the_small_capture(builds, monkeypatch):
    """The small capture holds the answers of a later run than those from which the evidence came."""
    monkeypatch.setattr(old_side, "CLOCK_TICK", 1.0)

    def door(locked):
        def answer(request):
            expires = datetime.fromtimestamp(time.time() + 3600, UTC).isoformat(timespec="seconds")
            return {"locked": locked, "expires_at": expires, "etag": f'"9f3a{secrets.token_hex(4)}"'}

        return lambda number: answer

    builds.record(("POST /other", {}), ("GET /door", {}))
    old, (new,) = builds_of([builds.starter(door(False))], "old", 2), builds_of([builds.starter(door(True))], "new")
    small = builds.folder / "small.jsonl"
    shrink(builds.capture, Goal(2, small, 100), old, new, Runner(ReplaySettings(), {}), lambda _: None)
    assert targets(builds) == ["/door"]
    time.sleep(1)
    assert [each.place for each in builds.replay(small, door(True)).differences] == ["$.locked"]


def test_noise_in_a_dropped_step_does_not_hide_the_bug_in_the_small_capture(builds):
    def items(steady):
        return lambda run: lambda request: {"v": 1000 + 377 * run**2 if request.target == "/items/1" else steady}

    builds.record(("GET /items/1", {}), ("GET /items/2", {}))
    old, (new,) = builds_of([builds.starter(items(5))], "old", 3), builds_of([builds.starter(items(6))], "new")
    small, rules = builds.folder / "small.jsonl", builds.folder / "noise.yaml"
    shrink(builds.capture, Goal(2, small, 100, rules), old, new, Runner(ReplaySettings(), {}), lambda _: None)
    assert builds.replay(small, items(6), rules=rules).verdict == "diverged"
    assert targets(builds) == ["/items/2"]
