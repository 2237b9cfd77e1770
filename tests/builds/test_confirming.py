import json
import random
from pathlib import Path

import pytest

import samewire
from samewire.advice import accept
from samewire.builds.doubts import Doubts
from samewire.model.results import Symptom
from samewire.settings import CompareSettings

LIMIT = CompareSettings().confirm


def simulated(draw_old, draw_new):
    """Returns whether a gate on one value passes, and whether the new build ever differed from the baseline."""
    baseline = draw_old()
    if draw_old() != baseline or draw_old() != baseline:
        return True, False  # the first three runs give a rule

    def run(draw):
        value = draw()
        return [] if value == baseline else [Symptom(f"to {value}", "spot", 1, "GET /", "$.v", "changed", "")]

    if not (first := run(draw_new)):
        return True, False
    doubts = Doubts(first, 3)
    doubts.settle(lambda: run(draw_old), lambda: run(draw_new), LIMIT)
    return not doubts.remaining(), True


@pytest.mark.parametrize("weights", [(50, 50), (80, 20), (95, 5), (1, 1, 1)])
def test_a_value_that_flips_in_both_builds_fails_under_one_run_in_a_hundred(weights):
    draw = iter(random.Random(1).choices(range(len(weights)), weights, k=300_000)).__next__
    failed = sum(not simulated(draw, draw)[0] for _ in range(20_000))
    assert 0 < failed < 200


@pytest.mark.parametrize("chance", [0.5, 0.2, 0.05])
def test_a_flip_that_only_the_new_build_has_never_passes_once_seen(chance):
    draw = random.Random(2).random
    outcomes = {simulated(lambda: False, lambda: draw() < chance) for _ in range(1000)}
    assert outcomes == {(True, False), (False, True)}


def odd(runs, usual="east", step=1):
    """Returns a build of three steps that gives other values in some runs. The new build's runs begin at 7."""

    def build(run):
        value = runs.get(run, usual)
        return [
            (value if isinstance(value, tuple | bytes) else {"v": value}) if n == step else {"v": "east"}
            for n in (1, 2, 3)
        ]

    return build


@pytest.fixture
def compare(builds):
    builds.record(*[(f"GET /items/{number}", {"v": "east"}) for number in (1, 2, 3)])
    return lambda old, new, **flags: builds.compare(old, new, **{"confirm": 8, **flags})


def shown(result):
    return [(each.steps, *each.shown) for each in result.differences]


@pytest.mark.parametrize(("runs", "is_noise"), [({}, False), ({7: "north", 8: "south"}, True)])
def test_a_value_that_only_the_new_build_draws_anew_fails_with_a_hint_at_a_rule(compare, runs, is_noise):
    [found] = compare(odd({}), odd(runs, "west")).differences
    assert any("write a rule" in hint for hint in found.hints) == is_noise


def test_a_pass_costs_nothing_more_and_a_steady_regression_two_short_runs_of_each_build(builds, compare):
    assert compare(odd({}), odd({})).verdict == "verified"
    assert len(builds.sent) == 4
    result = compare(odd({}), odd({}, "west", step=2))
    assert [len(sent) for sent in builds.sent[4:]] == [3, 3, 3, 3, 2, 2, 2, 2]
    assert shown(result) == [([2], 3, 3, 0, 5)]
    assert (result.until, result.differences[0].hints, "intermittent" in str(result)) == (0, [], False)


def test_a_regression_with_a_new_value_in_each_run_is_steady_too(compare):
    assert shown(compare(odd({}), odd({7: "a", 8: "b", 9: "c"}))) == [([1], 3, 3, 0, 5)]


def test_what_only_the_new_build_shows_sometimes_fails_and_each_report_says_how_often(builds, compare):
    reports = {kind: builds.folder / f"report.{kind}" for kind in ("json", "html", "markdown", "junit")}
    result = compare(odd({}), odd({7: "west"}), **reports)
    (difference,) = json.loads(reports.pop("json").read_text())["differences"]
    assert (result.verdict, difference["intermittent"]) == ("diverged", True)
    assert difference["shown"] == {"new": 1, "new_runs": 3, "old": 0, "old_runs": 8}
    for text in (str(result), *(path.read_text() for path in reports.values())):
        assert "intermittent: in 1 of 3 runs of the new build, and 0 of 8 runs of the old" in text


@pytest.mark.parametrize("rare", ["west", None, (503, {"error": "busy"}), b"this is not HTTP\r\n\r\n"])
def test_what_the_old_build_shows_too_is_noise_also_in_the_saved_files(builds, compare, rare):
    saved, rules, trace = (builds.folder / name for name in ("old.jsonl", "noise.yaml", "new.jsonl"))
    result = compare(odd({6: rare}), odd({7: rare}), save_capture=saved, save_rules=rules, trace=trace)
    assert result.verdict == "verified" and "the old build showed this too" in str(result)
    assert "GET /items/{id}" in rules.read_text()
    assert samewire.diff(saved, trace, rules).verdict == "verified"
    assert builds.replay(saved, odd({}, rare), rules=rules).verdict == "verified"
    for other in (odd({}, "north"), odd({}, (500, {})), odd({}, rare, step=2)):
        assert builds.replay(saved, other, rules=rules).verdict == "diverged"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (odd({3: "south"}), odd({}, "west")),
        (odd({3: "south"}), odd({7: "west"})),
        (odd({3: "west"}), odd({}, "west", step=2)),
        (odd({3: "a", 4: "b", 5: "c"}), odd({}, "west")),
        (odd({3: 1, 4: 2, 5: 3}), odd({7: "west"})),
        (lambda run: [(503, {}), (401, {})] if run == 3 else [{"v": "east"}], odd({}, (401, {}), step=2)),
    ],
)
def test_other_variation_in_the_old_build_excuses_nothing(compare, old, new):
    result = compare(old, new)
    assert (result.verdict, result.old_runs.noise, result.differences[0].shown.old) == ("diverged", [], 0)


def test_a_value_that_is_another_each_time_that_it_varies_is_noise(compare):
    assert compare(odd({3: 11, 5: 12, 6: 13}, 0), odd({7: 14}, 0)).verdict == "verified"


def test_the_users_exact_holds_though_the_old_build_varies(builds, compare):
    (rules := builds.folder / "rules.yaml").write_text("everywhere:\n  v: exact\n")
    assert shown(compare(odd({3: "west"}), odd({7: "west"}), rules=rules)) == [([1], 1, 3, 1, 5)]


def test_what_the_new_build_leaves_behind_for_the_old_one_is_no_noise(compare):
    result = compare(odd({0: "east", 1: "east", 2: "east"}, "west"), odd({}, "west"))
    assert shown(result) == [([1], 3, 3, 5, 8)] and "not reset" in str(result)


def test_a_flip_in_a_later_run_of_the_new_build_fails_and_can_be_accepted(builds, compare):
    def new(run):
        return [{"v": "north" if run == 8 else "east"}, {"v": "west" if run == 7 else "east"}, {"v": "east"}]

    result = compare(odd({3: "west"}, step=2), new)
    assert (result.verdict, shown(result)) == ("diverged", [([1], 1, 3, 0, 8)])
    capture, trace, rules = Path(result.capture), Path(result.trace), list(map(Path, result.rule_files))
    accept(capture, trace, ["1"], rules, builds.folder / "accepted.yaml")
    assert samewire.diff(capture, trace, [*rules, builds.folder / "accepted.yaml"]).verdict == "verified"


def test_a_build_that_fails_while_confirming_loses_no_difference(compare):
    def old(run):
        if run == 4:
            raise samewire.Unverified("out of luck")
        return odd({})(run)

    result = compare(old, odd({}, "west"))
    assert (result.verdict, shown(result)) == ("diverged", [([1], 2, 2, 0, 4)]) and "out of luck" in str(result)
