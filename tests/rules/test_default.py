import pytest

from support.paper import compared, say


@pytest.mark.parametrize("name", ["X_RateLimit_Reset", "X_Rate_Limit_Reset"])
@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ("0", "3600", "identical"),
        ("6m0s", "20ms", "identical"),
        ("1, 1419704", "1, 86", "identical"),
        ("1800000060", "1800004600.25", "identical"),
        ("1800000060000", "1800004600000", "identical"),
        ("2027-01-15T08:01:00Z", "2027-01-15T09:00:00Z", "identical"),
        ("1800000060", "1800001060000", "divergent"),
        ("1800000060", "60", "divergent"),
        ("60", "1800001060", "divergent"),
    ],
)
def test_the_reset_of_a_rate_limit_must_stay_of_its_sort(name, old, new, outcome):
    assert compared(say({}, **{name: old}), say({}, **{name: new})).outcomes == [outcome]
