"""Says whether a live time is the recorded one, moved by the clock, and keeps its relations to other times."""

from samewire.events import Message
from samewire.events.rows import Row
from samewire.judge.carrying.clock import SLACK, START_UP, ClockOffset, RoundTrip
from samewire.judge.comparison.context import Position
from samewire.judge.explanation import Reason
from samewire.model.lazy import regex
from samewire.model.places import general, name_of, words_of
from samewire.model.times import DAY, EPOCH_PATTERN, MILLISECOND, Moment, parse_epoch, readings, zone_offset

_YEAR = 366 * DAY
_LONG_AGO = 2 * _YEAR  # a time from before that, such as a date of birth, does not move with the clock
_HALF_HOUR = 1800  # time zones are that far apart
_HOUR = 3600
_SPANS = (300, 600, 900, _HALF_HOUR, _HOUR, DAY)  # a chart may round the present down to one of these
_PROVEN = -1.0  # in `lost_digits`
_EPOCHS = regex(f"({EPOCH_PATTERN})")
_AMOUNT_NAME = regex(r"(?:^|_)(?:amount|balance|bytes|cents|cost|count|price|quantity|revenue|size|sum|total|views)\Z")


def with_live_epochs(here: Position, old: str, new: str) -> str:
    """Returns a recorded text, such as `/a.png?1800000000`, with the live time for each number that is one."""
    ours, theirs = _EPOCHS.split(old), _EPOCHS.split(new)
    if len(ours) == len(theirs):
        for index in range(1, len(ours), 2):
            pair = ours[index], theirs[index]
            if pair[0] != pair[1] and _may_be_epochs(here, *pair) and are_same(here, *pair):
                ours[index] = theirs[index]
    return "".join(ours)


def _may_be_epochs(here: Position, old: str, new: str) -> bool:
    """Says whether two numbers may be times, though no name says so. They still have to move with the clock.

    An id or an amount that is off by one also moves as the clock does in a quick replay. So there, a number that is
    not the present must lie whole minutes from it, as the end of a lifetime does.
    """
    context, ours, theirs = here.context, _readings(old)[0], _readings(new)[0]
    if _AMOUNT_NAME.search(words_of(name_of(here.key_place))) or old in here.bindings.ids.live:
        return False
    if context.target.usage.sent_by(old, context.exchange) and old not in here.bindings.searched.echoes:
        return False  # a client chose it
    if not _is_remote(here, ours) or (old, new) in here.bindings.times.moved:
        return True
    distance = abs(ours.seconds - context.offset.now)
    is_lifetime = (distance + SLACK) % 60 <= 2 * SLACK
    return distance < _YEAR and not here.name.id and (is_lifetime or abs(theirs.seconds - ours.seconds) > 2 * SLACK)


def are_same(here: Position, old: str, new: str) -> bool:
    """Says whether a live time is the recorded one, moved by the clock. Of `05/03/2027`, either reading may fit."""
    pairs, offset = [(ours, theirs) for ours in _readings(old) for theirs in _readings(new)], here.context.offset
    if not pairs or pairs[0][0].seconds in here.bindings.times.chosen:
        return False
    now, live, seconds = offset.now, offset.now + offset.most, [each.seconds for each in pairs[0]]
    spans = _SPANS if seconds[0] % _SPANS[0] == 0 else ()  # each span is a multiple of the first
    is_rounded = any(now % span > SLACK and seconds == [now - now % span, live - live % span] for span in spans)
    is_remote = not is_rounded and _is_remote(here, pairs[0][0])
    if is_remote and here.context.target.evidence.holds_time(here.context.operation.step.id, old):
        return False
    moved = any(_moved(here, *pair) and _keeps_digits(here, *pair) and _keeps_relations(here, *pair) for pair in pairs)
    moved |= is_rounded and len(old) == len(new) and pairs[0][0].format == pairs[0][1].format
    if moved and is_remote:
        here.bindings.times.moved[old, new] = True
    if moved or old not in here.bindings.searched.echoes:
        echo(here, old, new)
    return moved and here.explain(Reason.TIME, old, new)


def is_stale(here: Position, old: str, new: str) -> bool:
    """Says whether an edit moved a time in whole seconds only in the recording, though replay had waited for it."""
    exchange, target, shown = here.context.exchange, here.context.target, here.bindings.times.around_edits
    shown[exchange, here.place, new] = shown[exchange, (), old] = True
    move = target.moves.get(exchange)
    if move is None or move.sent not in target.clock.after_a_second or old not in move.times:
        return False
    return (move.earlier, here.place, new) in shown and (move.earlier, (), old) not in shown


def _is_remote(here: Position, time: Moment) -> bool:
    """Says whether a time with seconds is ahead, or older than the server. Runs do not agree on it by chance."""
    if time.precision > 1 or time.format == "time of day":
        return False
    is_ahead = time.seconds > here.context.offset.now + SLACK
    return is_ahead or here.context.target.clock.is_before_recording(time.seconds + START_UP)


def echo(here: Position, old: str, new: str) -> None:
    """Notes that a later request which sends this recorded time or ETag must send the live one instead."""
    if here.context.target.usage.used_after(old, here.context.exchange):
        here.bindings.searched.echoes[old] = new
        here.bindings.searched.add(old)


def _readings(text: str) -> tuple[Moment, ...]:
    epoch = parse_epoch(text)
    return (epoch,) if epoch else readings(text)


def _moved(here: Position, old: Moment, new: Moment) -> bool:
    """Says whether two times are written alike, and are as far apart as the recording and the replay were."""
    offset, clock = here.context.offset, here.context.target.clock
    if old.format != new.format or not _same_zone(old, new):
        return False
    if DAY in (old.precision, new.precision):
        return old.precision == new.precision and _moved_by_midnights(old, new, offset)
    slack = SLACK + max(old.precision, new.precision)
    if old.format == "time of day":
        old, new = _on_a_day(old, new, offset)
        offsets = []
    elif old.seconds < offset.now - _LONG_AGO:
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
    """Says whether a time from the server's start keeps its order with others from then, however long that took."""
    start_up, pair = here.bindings.times.start_up, (old.seconds, new.seconds)
    earliest, latest = start_up.get("earliest") or pair, start_up.get("latest") or pair
    if old.seconds < latest[0] - slack and new.seconds > latest[1] + slack:
        return False
    if old.seconds > earliest[0] + slack and new.seconds < earliest[1] - slack:
        return False
    start_up["earliest"], start_up["latest"] = min(earliest, pair), max(latest, pair)
    return True


def _offsets_when_first_shown(here: Position, old: Moment) -> list[ClockOffset]:
    """Returns the offsets by which a time that is not now, such as an expiry, may have moved.

    That is the offset of the step that first showed it. For `08:00:05`, a step that showed `08:00:05.123` counts too.
    So does one in the same second, which may have read the clock again, as for a cookie that it renews.
    """
    first_shown = here.bindings.times.first_shown
    whole, cut_to_seconds, cut_to_minutes = (0, old.seconds), (1, old.seconds // 1), (60, old.seconds // 60)
    offset = here.context.offset
    for key in (whole, cut_to_seconds, cut_to_minutes):
        if key not in first_shown:
            first_shown[key] = offset
    first = first_shown.get(whole) or offset
    if old.precision >= 1 and first != offset and offset.now - first.now <= old.precision:
        first_shown[whole] = ClockOffset(first.now, min(first.least, offset.least), max(first.most, offset.most))
    keys = [whole]
    if old.precision > MILLISECOND:
        keys.append(cut_to_minutes if old.precision > 1 else cut_to_seconds)
    return [found for key in keys if (found := first_shown.get(key))]


def _moved_by_midnights(old: Moment, new: Moment, offset: ClockOffset) -> bool:
    """Says whether a date has moved by just the midnights that lie between the recording and the replay."""
    today = offset.now // DAY
    fewest, most = (offset.now + offset.least - SLACK) // DAY - today, (offset.now + offset.most + SLACK) // DAY - today
    return old.seconds > offset.now - _LONG_AGO and fewest <= (new.seconds - old.seconds) / DAY <= most


def _same_zone(old: Moment, new: Moment) -> bool:
    """Says whether two zones are equal, or summer time may have made `+02:00` of `+01:00` between the two times."""
    if old.zone == new.zone:
        return True
    are_offsets = old.zone[-1:].isdigit() and new.zone[-1:].isdigit()
    is_an_hour = are_offsets and abs(zone_offset(old.zone) - zone_offset(new.zone)) == _HOUR
    return is_an_hour and abs(new.seconds - old.seconds) > _HOUR


def _keeps_digits(here: Position, old: Moment, new: Moment) -> bool:
    """Returns False if one side has lost its milliseconds or its microseconds.

    Three digits are zero once in a thousand times. So it takes six: in one time, or in the first two at a place.
    """
    coarse, fine = sorted((old, new), key=_decimals)
    lost, key = _decimals(fine) - _decimals(coarse), (here.context.operation.label, general(here.place))
    first = here.bindings.times.lost_digits.get(key)
    if lost > 3 or first == _PROVEN:
        return lost <= 3
    if not lost:
        here.bindings.times.lost_digits[key] = _PROVEN
        return True
    fraction = fine.seconds % 1
    if round(fraction * 1000) % 10 == 0 and not _decimals(coarse):  # a clock that ticks in tenths is often at zero
        return True
    if first is None:
        here.bindings.times.lost_digits[key] = fraction
    return first is None or abs(fraction - first) < 5 * MILLISECOND  # or else both are one reading of the clock


def _decimals(time: Moment) -> int:
    """Returns 0 for a time in whole seconds, 3 for one in whole milliseconds, and 6 for any finer one."""
    if time.precision >= 1:
        return 0
    return 3 if abs(time.seconds - round(time.seconds, 3)) < 5e-7 else 6


def _on_a_day(old: Moment, new: Moment, offset: ClockOffset) -> tuple[Moment, Moment]:
    """Gives two times of day the date and the zone that put the recorded one nearest to now."""
    base = round((offset.now - old.seconds) / _HALF_HOUR) * _HALF_HOUR
    days = round((old.seconds + offset.most - new.seconds) / DAY) * DAY
    return old._replace(seconds=old.seconds + base), new._replace(seconds=new.seconds + base + days)


def _keeps_relations(here: Position, old: Moment, new: Moment) -> bool:
    """Checks what the slack would let pass, for times with milliseconds: those that a write kept apart or stamped.

    It is enough that one side shows milliseconds: on the other, they may be `.000` by chance.
    """
    if min(old.precision, new.precision) > MILLISECOND or old.format == "time of day":
        return True
    times, clock = here.bindings.times, here.context.target.clock
    shown_as, stood_for = times.live.get(old.seconds), times.recorded.get(new.seconds)
    if stood_for and _are_parted_by_a_write(here, *sorted((stood_for, old.seconds))):
        return False
    write = clock.stamping_trip(old.seconds)
    if write and not (_stays(here, write, shown_as, new) and _comes_in_order(here, write, old, new)):
        return False
    if clock.by_recorder(old.seconds) <= here.context.old.time:
        times.live[old.seconds] = shown_as or new.seconds
        times.recorded[new.seconds] = stood_for or old.seconds
    return True


def _are_parted_by_a_write(here: Position, earlier: float, later: float) -> bool:
    """Says whether one recorded time is from before a write and the other from that write, so they cannot be one.

    A message may tell of a write at any time until the next step, but not before the write was sent.
    """
    clock, live = here.context.target.clock, here.context.new
    write = clock.write_before(later) if isinstance(live, Message) else clock.stamping_trip(later)
    return write is not None and clock.by_recorder(earlier) < write.sent - MILLISECOND and live.time > write.live_sent


def _stays(here: Position, write: RoundTrip, shown_as: float | None, new: Moment) -> bool:
    """Says whether a write's stamp, if it was shown before, is still what it was.

    Two readings of the clock may have fallen together only in the recording. So a body that was not recorded before
    may show another time from that write.
    """
    times, recorded = here.bindings.times, here.context.old
    is_repeated = False
    if here.place[0] == "body":
        first_at = times.bodies[hash(recorded.body)] = times.bodies.get(hash(recorded.body)) or recorded.time
        is_repeated = first_at != recorded.time
    if shown_as is None:
        return True
    if is_repeated and new.seconds not in times.recorded:
        return False
    clocks_agree = write.live_sent <= shown_as <= write.live_ended
    if clocks_agree and new.seconds > write.live_ended + 2 * MILLISECOND:
        return False
    return abs(new.seconds - shown_as) <= write.live_ended - write.live_sent + 2 * MILLISECOND


def _comes_in_order(here: Position, write: RoundTrip, old: Moment, new: Moment) -> bool:
    """Says whether a write's stamp is later than all that was shown before. A message or row may be a worker's."""
    if isinstance(here.context.old, Message | Row):
        return True
    recorded, live = write.latest_shown
    if old.seconds > recorded and new.seconds <= live:
        return False
    return _keeps_order_of_writes(here, write, new)


def _keeps_order_of_writes(here: Position, write: RoundTrip, new: Moment) -> bool:
    """Returns False if two writes have swapped their times: one is now too late for its write, and the other too early.

    One time that is out of place proves nothing: the recorded one may be a background job's, or a clock may be off.
    """
    if write.live_sent - MILLISECOND <= new.seconds <= write.live_ended + MILLISECOND:
        return True
    this_way, other_way = ("late", "early") if new.seconds > write.live_ended else ("early", "late")
    if opposite := here.bindings.times.stray_stamps.get(other_way):
        other_sent, other_stamp = opposite
        if (write.sent - other_sent) * (new.seconds - other_stamp) < 0:
            return False
    here.bindings.times.stray_stamps[this_way] = write.sent, new.seconds
    return True
