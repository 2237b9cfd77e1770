"""A chart counts events by the quarter of an hour."""

import pytest

from support.paper import RECORDED_AT, ask, play


@pytest.mark.parametrize(("shift", "verdict"), [(900, "verified"), (1800, "diverged"), (4500, "diverged")])
def test_the_present_may_be_rounded_down(shift, verdict):
    old, new = ({"timestamp": int(RECORDED_AT) + each} for each in (0, shift))
    played = play((ask("GET /"), {}, {}), (ask("GET /chart"), old, new), gap=200, later=1000)
    assert played.result.verdict == verdict
