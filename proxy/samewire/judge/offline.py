"""`diff`: the judgement of a replay, repeated from its trace. And what any judgement first asks of a capture."""

from pathlib import Path

from samewire.capture import Reader
from samewire.judge.judge import Judge
from samewire.judge.study import Study
from samewire.judge.surveying import Survey, survey
from samewire.judge.terms import Terms
from samewire.model.errors import Unverified
from samewire.model.events import Event, Redacted
from samewire.model.results import Result
from samewire.rules import Rules


def admitted(capture: Path, allow_best_effort: bool) -> tuple[Reader, Survey]:
    reader = Reader(capture)
    found = survey(reader)
    if reader.escapes and not allow_best_effort:
        reasons = "; ".join(reader.escapes[:5])
        raise Unverified(f"{capture} is best-effort: {reasons}. Pass --allow-best-effort to replay it all the same")
    if not found.steps:
        raise Unverified(f"{capture}: the capture has no steps")
    return reader, found


def diff(
    capture: Path, trace: Path, rules: Rules, *, allow_best_effort: bool = False, study: Study | None = None
) -> Result:
    reader, found = admitted(capture, allow_best_effort)
    escapes, live_reader = list(reader.escapes), Reader(trace)
    try:
        terms = Terms(**live_reader.header.trace)
    except TypeError:
        raise Unverified(f"{trace} is not a trace; `samewire replay --trace` writes one") from None
    if terms.capture != reader.digest:
        raise Unverified(f"{trace} is the trace of another capture, or {capture} has changed since")
    if study:
        study.survey = found
    judge, recorded_events = Judge(found, rules, terms, study), iter(reader)
    recorded: Redacted | None = None
    for live in live_reader:
        while judge.walked < min(live.walked, found.events):
            judge.expect(recorded := next(recorded_events))
        fresh = recorded and recorded.exchange == live.exchange and judge.is_open(live.exchange)
        if recorded and fresh and live.sender == "peer" == recorded.sender and recorded.kind != "end":
            wanted, recorded = judge.prepare(recorded, live.time), None
            if _sent(wanted) != _sent(live):
                if not study:
                    raise Unverified(f"{trace}:{live.line}: these rules would have sent another request; replay again")
                study.stale[live.exchange] = wanted.method or live.method
        judge.feed(live)
    for _, event in zip(range(found.events - judge.walked), recorded_events, strict=False):
        judge.expect(event)
    if live_reader.escapes or not judge.complete:
        raise Unverified(f"{trace}: the trace is incomplete: {'; '.join(live_reader.escapes[:3]) or 'it lacks steps'}")
    result = judge.result(str(capture), escapes)
    result.trace, result.elsewhere = str(trace), live_reader.header.machine != reader.header.machine
    return result


def _sent(event: Event) -> tuple[object, ...]:
    return event.kind, event.unsent, event.method, event.target, event.headers, event.body
