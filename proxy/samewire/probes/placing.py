"""Puts probes between the steps of a baseline.

A probe is sent just before the step that it was made from, where it meets the state in which that step succeeded. One
that spoils that step, as a second sign-up with the same name does, gets a name of its own, or else is postponed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from samewire.baseline import step_id, write_capture
from samewire.capture import Reader
from samewire.events import End, Message, Redacted, Response
from samewire.judge.plan import Plan
from samewire.probes.changes import renamed
from samewire.probes.choosing import Probe
from samewire.protocols import answered_id, asks_in, only_reads
from samewire.vault.trusted import bare_end


def write_with_probes(
    baseline: Reader, plan: Plan, probes: Sequence[Probe], unsent: Collection[Probe], late: set[int], out: Path
) -> None:
    """Writes a capture with all probes but the `unsent`. Rules number the probes on from the last recorded step.

    A probe has no answer yet. It borrows that of its source, which says where secrets stand and what a success is.
    The `late` steps wait until just before the last one, so that their users stay logged in. So do the ends of
    the streams that they close.
    """
    name = plan.step(1).id.rpartition("-")[0]
    sources = _exchanges(baseline, {plan.step(probe.source).exchange for probe in probes})
    waiting: dict[int, list[Redacted]] = defaultdict(list)  # by the step before which they go
    for index, probe in enumerate(probes, 1):
        if probe not in unsent:
            (kind, words, made), (source, *answer) = probe.change, sources[plan.step(probe.source).exchange]
            request = source.replace(target=made.target, headers=made.headers, body=made.body, claims=made.claims)
            events = [request.replace(id=step_id(name, plan.steps + index), probe=words, probe_kind=kind), *answer]
            waiting[probe.before] += [each.replace(exchange=plan.last_exchange + index) for each in events]

    def events_with_probes() -> Iterator[Redacted]:
        numbers, begun = plan.step_numbers(), 0
        for event in baseline:
            number = numbers.get(event.exchange, 0)
            begun = max(begun, number)
            is_ended_by_logout = isinstance(event, End) and 0 < number < begun < plan.steps and begun in late
            if (number in late and number < plan.steps) or is_ended_by_logout:
                waiting[plan.steps] += [*waiting.pop(number, []), event]
                continue
            yield from (each.replace(time=event.time) for each in waiting.pop(number, []))
            yield event
            if number == plan.steps and event.is_last:  # a process on stdio is still there
                yield from (each.replace(time=event.time) for each in waiting.pop(number + 1, []))
        yield from (each.replace(time=event.time) for each in waiting[plan.steps + 1])

    write_capture(out, replace(baseline.header, evidence={}), events_with_probes(), baseline.gaps)


def _exchanges(baseline: Iterable[Redacted], wanted: set[int]) -> dict[int, list[Redacted]]:
    """Returns the events of some exchanges. Where the client has a part in a stream, a probe leaves after the head."""
    exchanges: dict[int, list[Redacted]] = {exchange: [] for exchange in wanted}
    for event in baseline:
        events = exchanges.get(event.exchange)
        if events is None or (events and events[-1].is_last):
            continue
        events.append(event)
        is_socket = isinstance(event, Response) and event.stream == "websocket"
        has_left = isinstance(event, End) and event.sender == "peer" and not any(map(answered_id, events))
        if is_socket or has_left or (isinstance(event, Message) and asks_in(event)):
            events[2:] = [bare_end(event.exchange, event.time, "peer")]
    return exchanges


def postpone(
    probes: Sequence[Probe], refused: Mapping[Probe, str], spoiled: Mapping[int, str], end: int, *, in_haste: bool
) -> bool:
    """Renames or moves the probes that are likeliest to have spoiled recorded steps. Returns whether it found any.

    `refused` and `spoiled` say how the old build failed probes and steps. A probe moves to just before its user's
    last step, and from there to the `end`. At first only the nearest suspects move; `in_haste`, all do.
    """
    movable = [each for each in probes if each.before < end]
    if _undo_renaming(movable, refused):
        return True
    if not any(each.before in spoiled for each in movable):
        return False
    first = min(spoiled)
    accepted = [each for each in movable if each not in refused]
    suspects = [each for each in accepted if each.before in spoiled]
    used_up = {each.before for each in suspects}
    # Those that failed just as their own step did may be the next to spoil it.
    next_ones = [each for each in movable if each.before in used_up and refused.get(each) == spoiled[each.before]]
    if _rename(movable, [each for each in suspects if each.before == each.source]):
        return True
    if not any(each.before == first for each in suspects):
        earlier = [each for each in movable if each.before <= first]
        wrote = [each for each in earlier if each not in refused and not only_reads(each.change.request)]
        if not in_haste:
            wrote = [each for each in wrote if each.before == max(other.before for other in wrote)]
        # A refused probe can do harm too: it may use up a code, or lock an account.
        suspects += wrote or [each for each in earlier if each.before == first] or earlier
    for probe in dict.fromkeys(suspects + next_ones if in_haste else suspects):
        probe.before = probe.user.last_step if probe.user and probe.user.last_step > probe.before else end
    return bool(suspects)


def _rename(probes: Sequence[Probe], spoilers: Sequence[Probe]) -> bool:
    """Gives names of their own to all probes of the steps that these have spoiled, unless that was tried before."""
    sources = {each.source for each in spoilers if not each.unrenamed and renamed(each.change) != each.change}
    for probe in (each for each in probes if each.source in sources):
        probe.unrenamed, probe.change, probe.must_succeed = probe.change, renamed(probe.change), probe in spoilers
    return bool(sources)


def _undo_renaming(probes: Sequence[Probe], refused: Collection[Probe]) -> bool:
    """If a probe was accepted with the recorded name and is not with its own, no renamed probe of that step can be."""
    sources = {each.source for each in probes if each.must_succeed and each in refused}
    for probe in probes:
        probe.must_succeed = False
        if probe.source in sources and probe.unrenamed:
            probe.change = probe.unrenamed
    return bool(sources)
