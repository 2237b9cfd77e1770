import pytest

from samewire import reports
from support.paper import compared

TOKEN = "Vq3Zr8Lm1XcB7nKt5WdJ9yHs2GfP6aEu0oTi4"


@pytest.mark.parametrize("form", [reports.text, reports.FORMATS["markdown"], reports.FORMATS["junit"]])
@pytest.mark.parametrize(
    ("live", "said"),
    [
        (TOKEN[:17], "a token of about 17 characters"),
        ("8302751946417790253861529048736605128394", "a number of about 40 characters"),
    ],
)
def test_a_secret_that_changed_its_kind_or_length_is_described_and_not_shown(form, live, said):
    report = form(compared({"access_token": TOKEN[::-1]}, {"access_token": live}).result)
    assert f"it was a token of about 37 characters, and is now {said}" in report
    assert live not in report and TOKEN[::-1] not in report


@pytest.mark.parametrize("live", [f"b?token={TOKEN[:-1]}", "a"])
def test_a_secret_that_is_merely_fresh_or_is_gone_is_not_described(live):
    result = compared({"next": f"https://a.test/a?token={TOKEN[::-1]}"}, {"next": f"https://a.test/{live}"}).result
    assert "REDACTED" in result.differences[0].recorded and "is hidden" not in reports.text(result)
