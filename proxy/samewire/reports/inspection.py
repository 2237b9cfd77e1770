"""Shows what is in a capture and what replay will need, or one step in full."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from samewire.bodies.values import literal
from samewire.capture import Reader
from samewire.events import End, Event, Request, Response
from samewire.events.rows import AT_START_UP, Row, Table, counts
from samewire.judge.plan import Plan, Sessions, find_sessions, make_plan
from samewire.model.errors import Unverified
from samewire.model.phrases import plural, ranges, some, visible


def inspect(path: Path, step: int | None = None) -> str:
    lines = _overview(Reader(path, as_capture=True)) if step is None else _step(Reader(path), step)
    return "\n".join(map(visible, lines))


def _overview(reader: Reader) -> Iterator[str]:
    plan = make_plan(reader)
    started = datetime.fromtimestamp(max(reader.header.started, 0), UTC)
    kind = "trace" if reader.header.trace else "capture"
    yield f"{reader.path}: a {kind} of {plural(plan.steps, 'step')}, begun {started:%Y-%m-%d %H:%M:%S} UTC"
    if reader.filtered:
        yield f"--filter left out {plural(reader.filtered, 'request')}."
    tables = {each.name for each in reader.rows if isinstance(each, Table)}
    if tables:
        yield f"It holds the rows that were written to {plural(len(tables), 'watched table')}, so replay needs --state."
    sessions = find_sessions(reader, plan)
    needs = [f"  {need.variables}  {need.whose(sessions.of_step(need.step))}" for need in plan.needs]
    session_rows = [] if reader.header.trace else _sessions(sessions, plan)
    sections = {
        "Endpoints and tools": _counted(plan.labels),
        "Origins (replay needs --origin)" if len(plan.origins) > 1 else "Origins": _counted(plan.origins),
        "Sessions (`samewire slice --session N` cuts one out)": session_rows,
        "The daemon's own calls": _counted(plan.call_labels),
        "Origins of those calls (replay needs --dependency)": _counted(plan.call_origins),
        "Changes to rows": _counted(
            Counter(each.table for each in reader.rows if isinstance(each, Row) and counts(each))
        ),
        "Credentials that were never issued (each gets a stand-in unless its variable is set)": needs,
        "Gaps (replay needs --allow-best-effort)": [f"  {gap}" for gap in reader.gaps],
    }
    for title, rows in sections.items():
        if rows:
            yield from ("", f"{title}:", *rows)
    lacking = {"No gaps.": reader.gaps, "Replay needs no secret.": needs}
    if assurances := [sentence for sentence, found in lacking.items() if not found]:
        yield from ("", " ".join(assurances))


def _counted(names: Counter[str]) -> list[str]:
    return [f"  {count:>6,}  {name}" for name, count in names.most_common()]


def _sessions(sessions: Sessions, plan: Plan) -> list[str]:
    rows = []
    for session in sessions.all:
        login = "no login in the capture"
        if session.login:
            login = f"logged in at step {session.login}, {plan.step(session.login).label}"
        labels = Counter(plan.step(step).label for step in session.steps)
        rows.append(
            f"  {session.number:>6}  {plural(len(session.steps), 'step')} ({ranges(session.steps, 5)}); {login}"
        )
        rows.append(f"          {some([f'{label} ({count:,})' for label, count in labels.most_common()])}")
    if rows and (others := [step for step, number in enumerate(sessions.numbers, 1) if not number]):
        rows.append(f"    none  {plural(len(others), 'step')} ({ranges(others, 5)})")
    return rows


def _step(reader: Reader, number: int) -> list[str]:
    events = _events_of_step(reader, number)
    if not number:
        return ["Start-up", *_rows(reader, AT_START_UP)]
    first, *rest = events
    if isinstance(first, End):
        return [f"Step {number} was not sent: it was {first.unsent} ({reader.path}:{first.line})"]
    assert isinstance(first, Request)
    lines = [f"Step {number}: {first.label}" + (f", a probe: {first.probe}" if first.probe else "")]
    for event in (first, *rest):
        where = f"{reader.path}:{event.line}, +{event.time - first.time:.3f} s"
        lines += ["", f"{event.kind} from the {event.sender} ({where})"]
        lines += [f"  {line}" if line else "" for line in _event(event)]
    return lines + _rows(reader, first.exchange)


def _rows(reader: Reader, exchange: int) -> list[str]:
    """Returns the rows that a step wrote, as it left them. A row that was there before is first shown as `found`."""
    rows = (each for each in reader.rows if isinstance(each, Row) and each.exchange == exchange)
    lines = []
    for row in rows:
        if counts(row) or row.change == "found":
            done = "many rows written" if row.change == "many" else f"row {row.change}"
            lines += ["", f"{done} in table {row.table} ({reader.path}:{row.line})", f"  {literal(row.values)}"]
    return lines


def _events_of_step(reader: Reader, number: int) -> list[Event]:
    numbers: dict[int, int] = {}  # of the steps, by exchange
    events: list[Event] = []
    for event in reader:
        # In a trace, all that is left of a step that was not sent is an end. It counts, or later steps would shift.
        if (isinstance(event, Request) and event.sender == "peer") or (isinstance(event, End) and event.unsent):
            numbers.setdefault(event.exchange, len(numbers) + 1)
        if numbers.get(event.exchange) == number:
            events.append(event)
    if not events and (number or not reader.rows):
        raise Unverified(f"{reader.path} has {plural(len(numbers), 'step')}: there is no step {number}")
    return events


def _event(event: Event) -> list[str]:
    """Returns an event's head, and after an empty line its body."""
    head = [*_first_lines(event), *(f"{name}: {value}" for name, value in event.headers)]
    head += [f"(trailer) {name}: {value}" for name, value in event.trailers]
    if event.lacks:
        head.append(f"(the imported file lacked: {', '.join(event.lacks)})")
    if event.digest:
        head.append(f"(a body over the limit: {event.digest})")
    body = event.body.removesuffix("\n").split("\n") if event.body else []
    return [*head, "", *body] if head and body else head + body


def _first_lines(event: Event) -> Iterator[str]:
    if isinstance(event, Request):
        yield f"{event.method} {event.origin}{event.target} {event.protocol}".rstrip()
    elif isinstance(event, Response):
        yield f"status {event.status}"
    elif isinstance(event, End):
        if event.status:
            yield f"close code {event.status}"
        if event.error:
            yield event.error
        if event.unsent:
            yield f"(in place of a message that was {event.unsent})"
