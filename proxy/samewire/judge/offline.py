"""`diff`: the judgement of a replay, repeated from its trace. And what any judgement first asks of a capture."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec

from samewire.baseline import Evidence
from samewire.capture import Reader
from samewire.events import End, Event, Redacted, Request
from samewire.judge.judge import Judge
from samewire.judge.plan import Plan, find_sessions, make_plan
from samewire.judge.terms import Terms
from samewire.judge.verdict.study import Study
from samewire.model.errors import Unverified
from samewire.model.results import Result
from samewire.rules import Rules


def admitted(capture: Path, allow_best_effort: bool) -> tuple[Reader, Plan]:
    """Reads a capture once and plans it. Raises Unverified if it cannot be judged."""
    reader = Reader(capture, as_capture=True)
    plan = make_plan(reader)
    if reader.gaps and not allow_best_effort:
        reasons = "; ".join(reader.gaps[:5])
        raise Unverified(f"{capture} is best-effort: {reasons}. Pass --allow-best-effort to replay it all the same")
    if not plan.steps:
        raise Unverified(f"{capture}: the capture has no steps")
    plan.evidence, plan.rows = Evidence.of(reader.headers), reader.rows
    sessions = cache(lambda: find_sessions(Reader(capture), plan))
    plan.session_of = lambda step: sessions().of_step(step)
    return reader, plan


def diff(
    capture: Path, trace: Path, rules: Rules, *, allow_best_effort: bool = False, study: Study | None = None
) -> Result:
    """Judges a trace. A study is filled with all that was found, and lets rules pass that would send other requests."""
    reader, plan = admitted(capture, allow_best_effort)
    gaps, trace_reader = list(reader.gaps), Reader(trace)
    judge = Judge(plan, rules, _terms_of(trace_reader, reader), study)
    recorded_events = iter(reader)
    recorded: Redacted | None = None  # the last event shown, until it is prepared; calls can come in between
    for live in trace_reader:
        recorded = _walk_to(judge, recorded_events, min(live.walked, plan.events)) or recorded
        if recorded is None or not _was_sent_for(live, recorded) or not judge.is_open(live.exchange):
            judge.feed(live)
            continue
        if _as_sent(judge.prepare(recorded, live.time)) != _as_sent(live):
            if not study:
                raise Unverified(f"{trace}:{live.line}: these rules would have sent another request; replay again")
            study.stale[live.exchange] = recorded.method if isinstance(recorded, Request) else ""
        recorded = None
        judge.feed(live)
    _walk_to(judge, recorded_events, plan.events)
    if trace_reader.gaps or not judge.complete:
        raise Unverified(f"{trace}: the trace is incomplete: {'; '.join(trace_reader.gaps[:3]) or 'it lacks steps'}")
    result = judge.result(str(capture), gaps, trace_reader.rows)
    result.trace, result.elsewhere = str(trace), trace_reader.header.machine != reader.header.machine
    return result


def _terms_of(trace: Reader, capture: Reader) -> Terms:
    try:
        terms = Terms(**trace.header.trace)
        msgspec.convert(trace.header.trace, Terms)  # checks the types
    except TypeError:
        raise Unverified(f"{trace.path} is not a trace; `samewire replay --trace` writes one") from None
    except msgspec.ValidationError:
        raise Unverified(f"{trace.path}: the field 'trace' in its header is damaged") from None
    if terms.capture != capture.digest:
        raise Unverified(f"{trace.path} is the trace of another capture, or {capture.path} has changed since")
    return terms


def _walk_to(judge: Judge, events: Iterator[Redacted], position: int) -> Redacted | None:
    """Shows the judge the capture up to a position. Returns the last event that it has shown by then."""
    event = None
    while judge.walked < position:
        event = next(events)
        judge.expect(event)
    return event


def _was_sent_for(live: Event, recorded: Event) -> bool:
    """Says whether a trace's event is what replay sent, or held back, for a peer's recorded request or message."""
    return (
        live.exchange == recorded.exchange
        and live.sender == recorded.sender == "peer"
        and not isinstance(recorded, End)
    )


def _as_sent(event: Event) -> tuple[object, ...]:
    if isinstance(event, End):  # skipped or blocked
        return ()
    line = (event.method, event.target) if isinstance(event, Request) else ()
    return *line, event.headers, event.body
