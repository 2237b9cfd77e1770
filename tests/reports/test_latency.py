import random
from dataclasses import replace

import pytest

from samewire import reports
from samewire.model.results import Result, Step
from samewire.reports.latency import query_growth


def result_of(timings, outcome="identical"):
    steps = [Step(n, label, outcome, 0, 0, old, new) for n, (label, old, new) in enumerate(timings, 1)]
    return Result("verified", "c", steps=steps)


def noisy(rng, seconds):
    """Skewed, with a stall now and then."""
    return seconds * rng.lognormvariate(0, 0.4) + (rng.random() < 0.05) * rng.expovariate(5)


def test_a_fivefold_slowdown_is_reported_for_its_label_alone():
    rng = random.Random(1)
    factors = {"GET /a": 1, "GET /slow": 5, "tool b": 1}
    timings = [(label, noisy(rng, 0.005), noisy(rng, 0.005 * k)) for label, k in factors.items() for _ in range(20)]
    assert [found[:2] for found in reports.slowdowns(result_of(timings))] == [("GET /slow", 20)]


@pytest.mark.parametrize("samples", [3, 6, 30, 200])
def test_noise_on_a_somewhat_busier_machine_is_not_reported(samples):
    rng = random.Random(samples)
    for _ in range(20):
        timings = [(f"GET /{n}", noisy(rng, 0.05), noisy(rng, 0.06)) for n in range(10) for _ in range(samples)]
        assert not reports.slowdowns(result_of(timings))


@pytest.mark.parametrize(
    ("timings", "outcome"),
    [
        pytest.param([(0.1, 9.0)] * 4, "identical", id="too few steps"),
        pytest.param([(0.001, 0.005)] * 500, "identical", id="a few milliseconds"),
        pytest.param([(0.0, 1.0)] * 50, "identical", id="a log without durations"),
        pytest.param([(0.1, None)] * 50, "identical", id="no answer"),
        pytest.param([(0.1, 1.0)] * 50, "divergent", id="another answer"),
    ],
)
def test_what_is_no_evidence_of_a_slowdown(timings, outcome):
    assert not reports.slowdowns(result_of([("GET /", *pair) for pair in timings], outcome))


def test_probes_that_are_refused_at_once_hide_no_slowdown_and_no_growth():
    steps = [Step(n, "POST /a", recorded_seconds=0.02, live_seconds=0.2) for n in range(10)]
    steps = [replace(step, recorded_statements=2, live_statements=6) for step in steps]
    refused = {"live_seconds": 0.02, "live_statements": 2, "probe": "without credentials"}
    steps += [replace(step, **refused) for step in steps * 4]
    assert [each.samples for each in reports.slowdowns(Result("verified", "", steps=steps))] == [10]
    assert query_growth(steps) == [("POST /a", 10, 20, 60)]
