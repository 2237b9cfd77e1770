"""Times that are within the allowance must still keep their relations to each other."""

from datetime import UTC, datetime
from email.utils import formatdate

import pytest

from samewire.events import Response
from samewire.judge.carrying.clock import ServerClock
from support.paper import RECORDED_AT, ask, compared, play, say

MADE, EDITED = 0.005, 0.105  # when the two recorded writes stamped their times
CREATE, EDIT, READ = ask("POST /notes", {}), ask("PUT /notes/1", {}), ask("GET /notes/1")


def at(seconds, precision="milliseconds"):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=precision)


def verdict(live_times, keys=("created_at", "updated_at"), precision="milliseconds", shown_by_writes=True):
    """A note is made, edited and read. `live_times` picks what the candidate shows from its two stamps."""
    stamps = []

    def shown(times):
        return {key: at(times[key == "updated_at"], precision) for key in keys}

    def write(request):
        stamps.append(request.time + 0.005)
        return read(request) if shown_by_writes else {}

    def read(_):
        return shown(live_times(*stamps) if len(stamps) == 2 else stamps * 2)

    made, edited = shown([RECORDED_AT + MADE] * 2), shown([RECORDED_AT + MADE, RECORDED_AT + EDITED])
    answers = (made, edited) if shown_by_writes else ({}, {})
    return play((CREATE, answers[0], write), (EDIT, answers[1], write), (READ, edited, read)).result.verdict


BUGS = {
    "not bumped": lambda made, edited: (made, made),
    "overwritten": lambda made, edited: (edited, edited),
    "swapped": lambda made, edited: (edited, made),
    "set back": lambda made, edited: (made, made - 1),
}


@pytest.mark.parametrize("keys", [("created_at", "updated_at"), ("updated_at", "created_at")])
@pytest.mark.parametrize("bug", BUGS)
def test_the_times_of_an_edit_keep_their_relation(keys, bug):
    assert verdict(lambda made, edited: (made, edited), keys) == "verified"
    assert verdict(BUGS[bug], keys) == "diverged"


def test_one_time_alone_must_be_bumped_or_must_stay():
    assert verdict(BUGS["not bumped"], ["updated_at"]) == verdict(BUGS["overwritten"], ["created_at"]) == "diverged"


def test_it_holds_if_only_a_later_read_shows_the_times():
    assert verdict(lambda made, edited: (made, edited), shown_by_writes=False) == "verified"
    assert verdict(BUGS["not bumped"], shown_by_writes=False) == "diverged"


@pytest.mark.parametrize(("bumps", "expected"), [(True, "verified"), (False, "diverged")])
def test_a_stamp_that_was_cut_to_just_before_its_write_belongs_to_it(bumps, expected):
    stamps = []

    def write(request):
        stamps.append(request.time + 0.005)
        return {"updated_at": at(stamps[-1 if bumps else 0])}

    made, edited = ({"updated_at": at(RECORDED_AT + seconds)} for seconds in (MADE, 0.1017))
    assert play((CREATE, made, write), (EDIT, edited, write), gap=0.1016).result.verdict == expected


def test_whole_seconds_of_quick_writes_may_fall_together():
    assert verdict(BUGS["not bumped"], precision="seconds") == "verified"


@pytest.mark.parametrize(("moved_by_the_read", "expected"), [(0, "verified"), (0.05, "diverged")])
def test_a_live_stamp_that_falls_on_a_whole_second_keeps_its_relations(moved_by_the_read, expected):
    stamps = []

    def write(request):
        stamps.append(round(request.time))
        return {"updated_at": at(stamps[0])}

    def read(_):
        return {"updated_at": at(stamps[0] + moved_by_the_read)}

    made = {"updated_at": at(RECORDED_AT + MADE)}
    assert play((CREATE, made, write), (READ, made, read)).result.verdict == expected


def in_whole_seconds(*steps, gap=5.0, rules=""):
    """Plays steps on one note, and returns the verdict and the waits.

    A step is a line, whether it stamps in the recording, whether it does in the replay, and whether it shows the stamp.
    """
    recorded_stamp, live_stamps, played = 0.0, [], []

    def shown(stamp, shows):
        return say({"id": 1, "updated_at": at(stamp - 7200, "seconds")} if shows else {})

    for number, (line, stamped, stamps, shows) in enumerate(steps):

        def live(request, stamps=stamps, shows=shows):
            live_stamps.extend([request.time] * stamps)
            return shown(live_stamps[-1], shows)

        recorded_stamp = RECORDED_AT + number * gap if stamped else recorded_stamp
        played.append((ask(line), shown(recorded_stamp, shows), live))
    replay = play(*played, gap=gap, rules=rules)
    times = [request.time for request in replay.sent.values()]
    return replay.result.verdict, int(times[-1] - times[0])


MAKES = ("POST /notes", True, True, True)


@pytest.mark.parametrize("shows", [True, False])
def test_an_edit_must_move_a_time_in_whole_seconds(shows):
    def played(stamps, **more):
        edit, read = ("PUT /notes/1", True, stamps, shows), ("GET /notes/1", False, False, True)
        return in_whole_seconds(MAKES, edit, read, gap=1.5, **more)

    assert played(True) == ("verified", 1)
    assert played(False) == ("diverged", 1)
    assert played(False, rules="everywhere:\n  $.updated_at: ignore\n") == ("verified", 1)


def test_the_time_may_have_been_moved_by_a_write_before_the_edit():
    comment, idle_edit = ("POST /comments", True, True, False), ("PUT /notes/1", False, False, True)
    assert in_whole_seconds(MAKES, comment, idle_edit, gap=1.5) == ("verified", 1)


def test_replay_waits_once_for_an_endpoint_and_only_if_it_moved_a_time():
    assert in_whole_seconds(MAKES, *[("PUT /notes/1", True, True, True)] * 5) == ("verified", 1)
    assert in_whole_seconds(MAKES, ("PUT /notes/1", False, False, True)) == ("verified", 0)
    assert in_whole_seconds(MAKES, MAKES, MAKES) == ("verified", 0)


def test_replay_waits_for_four_endpoints_at_most():
    edits = [(f"PUT /{name}", True, True, True) for name in "aabbccddeeff"]
    assert in_whole_seconds(*edits) == ("verified", 4)


def test_two_readings_of_the_clock_in_one_write_may_fall_together_or_apart():
    def shown(first, second):
        return lambda request: [at(request.time + first), at(request.time + second)]

    for recorded, live in (((0.002, 0.008), (0.004, 0.004)), ((0.004, 0.004), (0.002, 0.008))):
        old = [at(RECORDED_AT + each) for each in recorded]
        assert play((CREATE, old, shown(*live))).result.verdict == "verified"


def test_what_was_made_before_the_first_step_keeps_its_order():
    old = [at(RECORDED_AT - age) for age in (2, 12, 22)]
    verdicts = [
        compared(old, [at(RECORDED_AT + 1000 - age) for age in ages]).result.verdict
        for ages in ((40, 41, 90), (22, 12, 2))
    ]
    assert verdicts == ["verified", "diverged"]


@pytest.mark.parametrize("length", [16, 19, 21])
def test_a_time_that_a_preview_cuts_short_moves_as_the_whole_one_did(length):
    def previewed(off):
        old, new = at(RECORDED_AT + 900.348), at(RECORDED_AT + 1900.348)
        preview = ([old[:length] + "..."], [at(RECORDED_AT + 1900.348 + off)[:length] + "..."])
        return play((CREATE, [old], [new]), (READ, *preview), gap=300).result.verdict

    assert [previewed(off) for off in (0, 5 * 3600)] == ["verified", "diverged"]


def test_a_slow_answer_is_no_sign_that_the_servers_clock_is_behind():
    def dated(seconds):
        return Response(1, seconds, "daemon", (("Date", formatdate(RECORDED_AT, usegmt=True)),))

    clock = ServerClock()
    trip = clock.begin_trip(RECORDED_AT, RECORDED_AT)
    assert clock.answered(trip, dated(RECORDED_AT), dated(RECORDED_AT + 5))[1:] == (0, 5)


def listed(count, live_times):
    """Writes that show nothing, and then a list of their stamps, from which `live_times` makes the candidate's."""
    stamps = []

    def write(request):
        stamps.append(request.time + MADE)
        return {}

    old = [{"at": at(RECORDED_AT + number / 10 + MADE)} for number in range(count)]
    read = (READ, old, lambda _: [{"at": at(each)} for each in live_times(stamps)])
    return play(*[(CREATE, {}, write)] * count, read).result.verdict


@pytest.mark.parametrize("count", [2, 3, 6])
def test_a_list_whose_items_differ_only_in_their_stamps_keeps_its_order(count):
    assert listed(count, list) == "verified"
    assert listed(count, reversed) == "diverged"


@pytest.mark.parametrize("offset", [-0.5, 0.5])
def test_neither_a_clock_that_is_off_nor_one_background_job_is_a_change_of_order(offset):
    assert listed(4, lambda stamps: [each + offset for each in stamps]) == "verified"
    assert listed(4, lambda stamps: [stamps[0], stamps[1] + offset, *stamps[2:]]) == "verified"
