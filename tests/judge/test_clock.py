from datetime import UTC, datetime
from email.utils import formatdate
from urllib.parse import unquote

import pytest

from samewire.model.times import parse_time
from support.fakes import FakeClock, FakeTransport
from support.paper import RECORDED_AT, ask, compared, play, recorded, replayed, say

YEAR = 365 * 86400 + 4321.0
FORMATS = [
    "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M:%S+00:00", "%Y%m%dT%H%M%SZ", "%a, %d %b %Y %H:%M:%S GMT",
    "%b. %-d, %Y, %-I:%M %p", "%d.%m.%Y %H:%M", "%H:%M:%S", "saved at %Y/%m/%d %H:%M:%S by ann",
    "%a %b %d %H:%M:%S UTC %Y", "%m/%d/%Y %I:%M:%S %p", "%Y-%m-%d %I:%M %p", "export-%Y%m%d-%H%M%S.csv",
    r"var signed = '%Y\/%m\/%d %H:%M';", r"show('%d\/%m\/%Y %H:%M')",
]  # fmt: skip


def at(offset, form=FORMATS[0]):
    return datetime.fromtimestamp(RECORDED_AT + offset, UTC).strftime(form)


@pytest.mark.parametrize("form", FORMATS)
def test_a_time_moves_with_the_clock_and_by_nothing_else(form):
    verdicts = [compared([at(0, form)], [at(YEAR + bug, form)], later=YEAR).result.verdict for bug in (0, -18000, 200)]
    assert verdicts == ["verified", "diverged", "diverged"]


def test_a_longer_lifetime_is_caught():
    verdicts = [compared([at(3600)], [at(1000 + life)]).result.verdict for life in (3601, 3610)]
    assert verdicts == ["verified", "diverged"]


def test_a_date_moves_only_by_the_midnights_that_passed():
    assert compared([at(0, "%Y-%m-%d")], [at(YEAR, "%Y-%m-%d")], later=YEAR).result.verdict == "verified"
    assert compared(["1990-04-01"], ["1990-04-02"], later=5).result.verdict == "diverged"


EPOCHS = {
    "any name": lambda time: {"rendered": int(time)},
    "milliseconds": lambda time: {"t": int(time * 1000) + 7},
    "a fraction": lambda time: [time + 0.123456],
    "a lifetime": lambda time: {"good_till": str(int(time) + 86400 * 30)},
    "a revision": lambda time: {"rev": int(time)},
    "prose": lambda time: {"note": f"Saved at {int(time)}, by ann."},
    "a file": lambda time: {"file": f"/exports/orders_{int(time)}.csv"},
    "a bare query": lambda time: say(f'<html><img src="/run?id=start&amp;{int(time)}">', Content_Type="text/html"),
    "a redirect": lambda time: say(status=302, Location=f"/start?v={int(time)}"),
}


@pytest.mark.parametrize("form", EPOCHS.values(), ids=EPOCHS)
def test_seconds_since_1970_move_with_the_clock_wherever_they_stand(form):
    verdicts = [compared(form(RECORDED_AT), form(RECORDED_AT + 1000 + bug)).result.verdict for bug in (0, 18000, -60)]
    assert verdicts == ["verified", "diverged", "diverged"]


@pytest.mark.parametrize(
    ("name", "ahead", "later", "verdict"),
    [
        ("stock", 600, 1, "verified"),
        ("stock", 630, 1, "diverged"),
        ("stock", 630, 1000, "verified"),
        ("stock", 2 * YEAR, 1000, "diverged"),
        ("order_id", 600, 1000, "diverged"),
        ("totalAmount", 0, 1000, "diverged"),
    ],
)
def test_an_id_or_an_amount_that_looks_like_a_time_is_none(name, ahead, later, verdict):
    old = int(RECORDED_AT + ahead)
    assert compared({name: old}, {name: old + later}, later=later).result.verdict == verdict


def test_a_time_in_a_link_goes_back_as_the_candidates_and_one_that_a_client_chose_stays():
    old, new = int(RECORDED_AT), int(RECORDED_AT) + 1000
    given = play((ask("GET /"), [f"/a.png?{old}"], [f"/a.png?{new}"]), (ask(f"GET /a.png?{old}"), {}, {}))
    assert (given.result.verdict, given.sent[2].target) == ("verified", f"/a.png?{new}")
    assert play((ask("POST /", {"mark": old}), {"mark": old}, {"mark": new})).result.verdict == "diverged"


def test_lines_pair_although_each_has_another_time():
    old, new = ([f"{int(RECORDED_AT) + later} {word}" for word in ("open", "pay", "ship")] for later in (0, 1000))
    assert compared("\n".join(old), "\n".join(new[::2])).places == [("whole body", "removed")]


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%S.%f", "%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%d %H:%M:%S.%fZ"])
def test_another_format_or_a_lost_zone_is_a_change(form):
    assert compared([at(0)], [at(1000, form)]).result.verdict == "diverged"


def test_an_earlier_time_moves_with_the_step_that_was_running_then():
    def listed(shown):
        return play((ask("POST /a"), {}, {}), (ask("GET /b"), {}, {}), (ask("GET /a"), [at(0)], [at(shown)]), gap=600)

    assert [listed(shown).result.verdict for shown in (1000, 1100)] == ["verified", "diverged"]


def test_an_expiry_moves_with_the_step_that_first_showed_it():
    first = (ask("POST /a"), [at(9000)], [at(10000)])
    verdicts = [play(first, (ask("GET /a"), [at(9000)], [at(new)]), gap=600).result.verdict for new in (10000, 9400)]
    assert verdicts == ["verified", "diverged"]


def test_a_servers_start_matches_any_time_in_the_five_minutes_before():
    assert [compared([at(-200)], [at(1000 - ago)]).result.verdict for ago in (3, 400)] == ["verified", "diverged"]


def test_the_shift_is_taken_from_the_servers_own_clock():
    old, new = (say([at(skew)], Date=formatdate(RECORDED_AT + skew, usegmt=True)) for skew in (0, 1000 + 7200))
    assert compared(old, new).result.verdict == "verified"


def test_a_clients_reading_of_its_clock_stays_between_the_same_steps_and_other_times_stay():
    played = play(
        (ask("POST /a"), {}, {}),
        (ask("POST /b"), {}, {}),
        (ask(f"GET /a?since={at(30)}&born={at(-9e8)}"), {}, {}),
        gap=60,
    )
    since, born = (unquote(pair.partition("=")[2]) for pair in played.sent[3].target.split("&"))
    assert played.sent[1].time + 0.01 <= parse_time(since).seconds < played.sent[2].time
    assert born == at(-9e8)


def test_a_time_that_the_server_gave_goes_back_as_the_candidates():
    played = play((ask("GET /a"), [at(0)], [at(1000.5)]), (ask("POST /b", {"seen": at(0)}), {}, {}))
    assert at(1000.5) in played.sent[2].body


@pytest.mark.parametrize(
    ("text", "offset"),
    [("Jan. 15, 2027, noon", 4 * 3600), ("January 15, 2027, 9 a.m.", 3600), ("2027-01-15T09:30:00+01:30", 0)],
)
def test_spoken_times_and_zones_are_read(text, offset):
    assert parse_time(text).seconds == RECORDED_AT + offset


def test_a_time_that_is_stuck_at_the_servers_start_is_caught_at_the_first_step():
    assert compared([at(0.005)], [at(1000 - 60)]).result.verdict == "diverged"
    assert compared([at(-60)], [at(1000 + 1)]).result.verdict == "diverged"


def test_trailing_zeros_may_go_but_not_microseconds():
    verdicts = [compared([at(old)], [at(1000, "%Y-%m-%dT%H:%M:%SZ")]).result.verdict for old in (0.004, 0.004321)]
    assert verdicts == ["verified", "diverged"]


def test_the_column_after_a_time_is_no_fraction_of_it():
    old, new = (f"at,n\n{at(offset, '%Y-%m-%d %H:%M:%S')},{n}\n" for offset, n in ((0, 5), (1000, 7)))
    assert compared(old, new).result.verdict == "diverged"


def test_the_text_of_an_xml_element_goes_by_the_elements_name():
    old, new = (f'<r><Created unit="s">{RECORDED_AT + offset:.0f}</Created></r>' for offset in (0, 1000))
    assert compared(old, new).result.verdict == "verified"


def test_a_date_of_birth_does_not_move_with_the_clock():
    for time in ("", "T00:00:00Z"):
        assert compared([f"1990-04-01{time}"], [f"1990-04-02{time}"], later=86400).result.verdict == "diverged"


def test_a_last_modified_that_stayed_equal_goes_back_unchanged():
    modified = at(-60, FORMATS[3])
    answer = say({}, Last_Modified=modified)
    played = play((ask("GET /a"), answer, answer), (ask("GET /a", If_Modified_Since=modified), {}, {}))
    assert played.sent[2].header("if-modified-since") == modified


def test_a_time_that_the_client_chose_must_come_back_unchanged():
    request = ask("POST /a", {"due": at(3600)})
    verdicts = [play((request, [at(3600)], [at(due)])).result.verdict for due in (3600, 4600)]
    assert verdicts == ["verified", "diverged"]


@pytest.mark.parametrize(("live", "verdict"), [((0, 0, 0), "diverged"), ((0, 640, 0), "verified")])
@pytest.mark.parametrize("as_number", [False, True])
def test_milliseconds_may_be_zero_by_chance_but_not_always(live, verdict, as_number):
    def jobs(now, milliseconds):
        offsets = [now + 3600 * number + each / 1000 for number, each in enumerate(milliseconds)]
        return [{"due_at": round((RECORDED_AT + each) * 1000) if as_number else at(each)} for each in offsets]

    assert compared(jobs(0, (134, 902, 457)), jobs(1000, live)).result.verdict == verdict


@pytest.mark.parametrize(("later", "verdict"), [(1000, "diverged"), (180 * 86400, "verified")])
def test_a_zone_moves_by_an_hour_only_if_summer_time_can_have_begun(later, verdict):
    old, new = at(3600, "%Y-%m-%dT%H:%M:%S+01:00"), at(later + 7200, "%Y-%m-%dT%H:%M:%S+02:00")
    assert compared([old], [new], later=later).result.verdict == verdict


@pytest.mark.parametrize(("lifetime", "verdict"), [(3600, "verified"), (3500, "diverged")])
def test_a_cookie_must_not_expire_early(lifetime, verdict):
    old, new = (say({}, Set_Cookie=f"lang=en; Expires={at(end, FORMATS[3])}") for end in (3600, 1000 + lifetime))
    assert compared(old, new).result.verdict == verdict


@pytest.mark.parametrize(("gap", "verdict"), [(0.1, "verified"), (1.5, "diverged")])
def test_an_expiry_that_was_renewed_within_its_second_may_part_in_a_slower_replay(gap, verdict):
    def expiry(seconds):
        return say({}, Set_Cookie=f"lang=en; Expires={at(seconds + 9000, FORMATS[3])}")

    def slow_candidate(request):
        return [5, expiry(request.time + 5 - RECORDED_AT)]

    events = []
    for number in (1, 2, 3):
        sent = RECORDED_AT + (number - 1) * gap
        events += [ask("GET /a").replace(exchange=number, time=sent), expiry(0).replace(exchange=number, time=sent)]
    transport = FakeTransport(slow_candidate, FakeClock(RECORDED_AT + 1000))
    assert replayed(recorded(events), transport).result.verdict == verdict


@pytest.mark.parametrize(
    ("new", "verdict"),
    [("ann, 12 seconds ago", "verified"), ("ann, 3601 seconds ago", "diverged"), ("ann, -1 seconds ago", "diverged"),
     ("ann, 5 hours ago", "diverged"), ("bob, 2 seconds ago", "diverged")],
)  # fmt: skip
def test_an_age_under_a_minute_needs_no_rule(new, verdict):
    assert compared(["ann, 1 second ago"], [new]).result.verdict == verdict


@pytest.mark.parametrize(("bug", "verdict"), [(0, "verified"), (18000, "diverged")])
def test_the_present_time_is_no_fresh_id_though_a_later_request_uses_it(bug, verdict):
    old, new = (f"/notes/{int(RECORDED_AT + later) * 1000 + 7}" for later in (0, 1000 + bug))
    played = play((ask("POST /notes"), [old], [new]), (ask(f"GET {old}"), {}, {}))
    assert (played.result.verdict, played.sent[2].target) == (verdict, new)
