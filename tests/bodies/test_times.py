import re
from datetime import UTC, datetime

import pytest

from samewire.model.times import TIME_PATTERN, readings, written_like

MOMENT = datetime(2027, 3, 5, 21, 30, 15, tzinfo=UTC)
FORMATS = [
    "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %H:%M:%S", "%d-%m-%Y %H:%M:%S", "%d.%m.%y, %H:%M:%S", "%y/%m/%d %H:%M:%S",
    "%-m/%-d/%y, %-I:%M:%S %p", "%-d/%-m/%Y, %-I:%M:%S pm", "%Y/%-m/%-d %H:%M:%S", "%Y.%m.%d %H:%M:%S",
    "%Y年%-m月%-d日 %H:%M:%S", "%Y-%m-%d_%H-%M-%S", "%Y-%m-%dT%H%M%SZ", "%A, %d-%b-%y %H:%M:%S GMT",
    "%d-MAR-%Y %H:%M:%S", "%-dth %B, %Y at %H:%M:%S", "%a %b %d %H:%M:%S CET %Y", "/Date(1804282215000+0100)/",
]  # fmt: skip


@pytest.mark.parametrize("form", FORMATS)
def test_a_time_is_found_whole_in_a_text_and_read_rightly(form):
    text = MOMENT.strftime(form)
    assert re.findall(TIME_PATTERN, f"saved ({text}) by ann") == [text]
    assert MOMENT.timestamp() in [moment.seconds for moment in readings(text)]


@pytest.mark.parametrize("text", ["1.2.30", "10.0.0.12", "3/4/15", "555-12-2027"])
def test_other_numbers_are_no_time(text):
    assert not re.search(TIME_PATTERN, text)


def test_a_fraction_of_zeros_is_no_sign_of_a_finer_clock():
    assert [readings(f"2027-03-05T21:30:15.{digits}Z")[0].precision for digits in ("000", "010")] == [1, 0.001]


def test_a_clock_reading_is_written_as_dotnet_wrote_it():
    assert written_like("/Date(1804282215000)/", 1900000000.5) == "/Date(1900000000500)/"
