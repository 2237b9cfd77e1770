"""Says whether a live time is the recorded one, moved by the clock, and keeps its relations to other times."""

from samewire.judge.carrying.clock import SLACK, START_UP, ClockOffset, RoundTrip
from samewire.judge.comparison.context import Position
from samewire.judge.explanation import Reason
from samewire.model.times import DAY, Moment, parse_epoch, parse_time, readings, zone_offset

LONG_AGO = 2 * 366 * DAY  # a time from before that, such as a date of birth, does not move with the clock
_MILLISECOND = 0.001
_HALF_HOUR = 1800  # time zones are that far apart


def is_time(here: Position, text: str) -> bool:
    """A number is a time only under a name that says so."""
    return bool(parse_time(text) or (here.name.time and parse_epoch(text)))


def are_same(here: Position, old: str, new: str) -> bool:
    """A date such as 05/03/2027 has two readings, and either may be meant, if it is the same on both sides."""
    pairs = [(ours, theirs) for ours in _readings(old) for theirs in _readings(new)]
    if not pairs or pairs[0][0].seconds in here.bindings.chosen_times:
        return False
    is_remote = _is_remote(here, pairs[0][0])
    if is_remote and here.context.target.evidence.holds_time(here.context.operation.step.id, old):
        return False
    moved = any(_moved(here, *pair) and _keeps_relations(here, *pair) for pair in pairs)
    if moved and is_remote:
        here.bindings.moved_times[old, new] = True
    if moved or old not in here.bindings.echoes:
        echo(here, old, new)
    return moved and here.explain(Reason.TIME, old, new)


def _is_remote(here: Position, time: Moment) -> bool:
    """Says whether a time with seconds is ahead, or older than the server. Runs do not agree on it by chance."""
    if time.precision > 1 or time.format == "time of day":
        return False
    context = here.context
    return time.seconds > context.offset.now + SLACK or context.target.clock.is_before_recording(
        time.seconds + START_UP
    )


def echo(here: Position, old: str, new: str) -> None:
    """Has a time or an ETag go back as the candidate's, if a later request sends it."""
    if here.context.target.usage.used_after(old, here.context.exchange):
        here.bindings.echoes[old] = new
        here.bindings.look_for(old)


def _readings(text: str) -> tuple[Moment, ...]:
    epoch = parse_epoch(text)
    return (epoch,) if epoch else readings(text)


def _moved(here: Position, old: Moment, new: Moment) -> bool:
    offset, clock = here.context.offset, here.context.target.clock
    if old.format != new.format or not _same_zone(old.zone, new.zone) or _lost_its_fraction(old, new):
        return False
    if DAY in (old.precision, new.precision):
        return old.precision == new.precision and _moved_by_midnights(old, new, offset)
    slack = SLACK + max(old.precision, new.precision)
    if old.format == "time of day":
        old, new = _on_a_day(old, new, offset)
        offsets = []
    elif old.seconds < offset.now - LONG_AGO:
        return False
    elif abs(old.seconds - offset.now) > slack:
        offsets = _offsets_when_first_shown(here, old)
    else:
        offsets = [offset]
    shift = new.seconds - old.seconds
    if any(each.allows(shift, slack) for each in offsets):
        return True
    running = clock.offsets_at(old.seconds, old.precision, slack)
    if any(each.allows(shift, slack) for each in running):
        return True
    return clock.both_at_start_up(old.seconds, new.seconds) and _keeps_order_at_start_up(here, old, new, slack)


def _keeps_order_at_start_up(here: Position, old: Moment, new: Moment, slack: float) -> bool:
    """Servers take different times to start, but what was made first then is still made first."""
    start_up, pair = here.bindings.start_up, (old.seconds, new.seconds)
    earliest, latest = start_up.get("earliest") or pair, start_up.get("latest") or pair
    if old.seconds < latest[0] - slack and new.seconds > latest[1] + slack:
        return False
    if old.seconds > earliest[0] + slack and new.seconds < earliest[1] - slack:
        return False
    start_up["earliest"], start_up["latest"] = min(earliest, pair), max(latest, pair)
    return True


def _offsets_when_first_shown(here: Position, old: Moment) -> list[ClockOffset]:
    """A time that is not now, such as an expiry, moves with the step that first showed it, or showed it uncut."""
    first_shown = here.bindings.first_shown
    whole, cut_to_seconds, cut_to_minutes = (0, old.seconds), (1, old.seconds // 1), (60, old.seconds // 60)
    for key in (whole, cut_to_seconds, cut_to_minutes):
        if key not in first_shown:
            first_shown[key] = here.context.offset
    keys = [whole]
    if old.precision > _MILLISECOND:
        keys.append(cut_to_minutes if old.precision > 1 else cut_to_seconds)
    return [offset for key in keys if (offset := first_shown.get(key))]


def _moved_by_midnights(old: Moment, new: Moment, offset: ClockOffset) -> bool:
    """A date moves by the midnights that the clock has passed, and not by "up to a day"."""
    today = offset.now // DAY
    fewest, most = (offset.now + offset.least - SLACK) // DAY - today, (offset.now + offset.most + SLACK) // DAY - today
    return old.seconds > offset.now - LONG_AGO and fewest <= (new.seconds - old.seconds) / DAY <= most


def _same_zone(old: str, new: str) -> bool:
    """Summer time aside."""
    are_offsets = old[-1:].isdigit() and new[-1:].isdigit()
    return old == new or (are_offsets and abs(zone_offset(old) - zone_offset(new)) == 3600)


def _lost_its_fraction(old: Moment, new: Moment) -> bool:
    """Many servers drop trailing zeros. Milliseconds are all zero now and then, but microseconds hardly ever."""
    fine, coarse = sorted((old, new), key=lambda moment: moment.precision)
    return coarse.precision >= 1 and abs(fine.seconds - round(fine.seconds, 3)) > 5e-7


def _on_a_day(old: Moment, new: Moment, offset: ClockOffset) -> tuple[Moment, Moment]:
    """Gives two times of day the date and the zone that put the recorded one nearest to now."""
    base = round((offset.now - old.seconds) / _HALF_HOUR) * _HALF_HOUR
    days = round((old.seconds + offset.most - new.seconds) / DAY) * DAY
    return old._replace(seconds=old.seconds + base), new._replace(seconds=new.seconds + base + days)


def _keeps_relations(here: Position, old: Moment, new: Moment) -> bool:
    """Checks what the slack would let pass, for the times with milliseconds that a write stamped.

    Such a stamp is later than every time that was shown before the write, and stays what it was when it is shown again.
    No time from before the write becomes equal to it.
    """
    if max(old.precision, new.precision) > _MILLISECOND or old.format == "time of day":
        return True
    bindings, clock = here.bindings, here.context.target.clock
    shown_as, stood_for = bindings.live_times.get(old.seconds), bindings.recorded_times.get(new.seconds)
    if write := clock.stamping_trip(old.seconds):
        if new.seconds <= write.latest_shown:
            return False
        if shown_as and abs(new.seconds - shown_as) > write.live_ended - write.live_sent + 2 * _MILLISECOND:
            return False
        if not _keeps_order_of_writes(here, write, new):
            return False
    if stood_for:
        earlier, later = sorted((stood_for, old.seconds))
        if (write := clock.stamping_trip(later)) and earlier < write.sent - _MILLISECOND:
            return False
    if old.seconds <= here.context.offset.now:
        bindings.live_times[old.seconds] = shown_as or new.seconds
        bindings.recorded_times[new.seconds] = stood_for or old.seconds
    return True


def _keeps_order_of_writes(here: Position, write: RoundTrip, new: Moment) -> bool:
    """The stamps of two writes may not change places, so that one is too late for its write and the other too early.

    One stamp that is out of place proves nothing: the recorded time may be a background job's, or a clock may be off.
    """
    if write.live_sent - _MILLISECOND <= new.seconds <= write.live_ended + _MILLISECOND:
        return True
    is_late = new.seconds > write.live_ended
    if opposite := here.bindings.stray_stamps.get(not is_late):
        other_sent, other_stamp = opposite
        if (write.sent - other_sent) * (new.seconds - other_stamp) < 0:
            return False
    here.bindings.stray_stamps[is_late] = write.sent, new.seconds
    return True
