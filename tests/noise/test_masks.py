import base64
import random

import pytest

from samewire.noise.masks import verbs_for
from samewire.rules.verbs import parse_verb


def token(draw, length):
    return base64.b64encode(draw.randbytes(length)).decode()[:length]


TEXTS = {
    "masked hash": lambda draw: token(draw, 6) + "*" * 16,
    "two numbers": lambda draw: f"{draw.randrange(999)} rows in {draw.uniform(0, 99):.2f} ms (cached)",
    "units": lambda draw: f"took {draw.randrange(999)}ms, see the log",
    "temporary path": lambda draw: f"No file /tmp/job_{draw.randbytes(4).hex()}/out.txt here",
    "random word": lambda draw: f"role {token(draw, 18)}:bench",
    "address": lambda draw: f"<Worker object at 0x7f{draw.randbytes(5).hex()}> stopped",
}


def explained(verbs, old, new):
    for verb in verbs:
        old, new = (verb.mask.masked(text) if verb.mask else text for text in (old, new))
    return old == new or any(verb.test(old, new) for verb in verbs if verb.test)


@pytest.mark.parametrize("name", TEXTS)
def test_patterns_from_three_runs_nearly_always_hold_on_the_next_and_keep_the_rest(name):
    draw, held = random.Random(1), 0
    for _ in range(100):
        old, *replays, fresh = (TEXTS[name](draw) for _ in range(5))
        verbs = list(map(parse_verb, verbs_for([(old, new) for new in replays], whole=True, fresh_too=False)))
        held += explained(verbs, old, fresh)
        assert not explained(verbs, old, fresh + " again")
    assert held >= 98


@pytest.mark.parametrize("frame", ["{}", "Packed by ann {}.", "({})"])
@pytest.mark.parametrize(
    ("seen", "next_run", "wrong"),
    [
        (("just now", "5 seconds ago"), "a minute ago", "5 hours ago"),
        (("1 minute ago", "2 minutes ago"), "Just now", "57 years ago"),
        (("58\xa0minutes ago", "59\xa0minutes ago"), "1\xa0hour, 3\xa0minutes ago", "in 59 minutes"),
        (("about 22 hours ago", "about 23 hours ago"), "yesterday", "never"),
        (("in 2 hours", "in an hour"), "in less than a minute", "2 hours ago"),
        (("45s", "5m"), "1h2m", "NaNm"),
    ],
)
def test_a_relative_time_may_reach_the_next_unit_and_keeps_its_tense(frame, seen, next_run, wrong):
    old, new = map(frame.format, seen)
    verbs = list(map(parse_verb, verbs_for([(old, new)], whole=True, fresh_too=False)))
    assert [explained(verbs, old, frame.format(each)) for each in (seen[1], next_run, wrong)] == [True, True, False]


def test_seconds_since_1970_beside_noise_are_left_to_the_clock():
    pair = "/a?t=1800000000&size=large&tok=592ff5", "/a?t=1800000005&size=large&tok=b5e050"
    assert verbs_for([pair], whole=True, fresh_too=False) == ["mask tok=[0-9a-f]+$"]
