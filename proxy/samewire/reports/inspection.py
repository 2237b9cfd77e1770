"""What is in a capture, and what replay will need. One pass over the file, in constant memory but for the counts."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from samewire.capture import Reader
from samewire.judge import survey
from samewire.model.errors import Unverified
from samewire.model.events import Event
from samewire.reports.wording import plural, visible


def render(path: Path, step: int | None) -> str:
    lines = _overview(Reader(path)) if step is None else _step(Reader(path), step)
    return "\n".join(map(visible, lines))


def _overview(reader: Reader) -> list[str]:
    found = survey(reader)
    started = datetime.fromtimestamp(max(reader.header.started, 0), UTC)
    kind = "trace" if reader.header.trace else "capture"
    lines = [f"{reader.path}: a {kind} of {plural(found.steps, 'step')}, begun {started:%Y-%m-%d %H:%M:%S} UTC"]
    if reader.filtered:
        lines.append(f"--filter left out {plural(reader.filtered, 'request')}.")
    needs = [f"  {need.variable}  {need.where} of {need.label}" for need in found.needs]
    sections = {
        "Endpoints and tools": _counted(found.labels),
        "Origins" + " (replay needs --origin)" * (len(found.origins) > 1): _counted(found.origins),
        "The daemon's own calls": _counted(found.call_labels),
        "Origins of those calls (replay needs --dependency)": _counted(found.call_origins),
        "Credentials that were never issued (each gets a stand-in unless its variable is set)": needs,
        "Escapes (replay needs --allow-best-effort)": [f"  {escape}" for escape in reader.escapes],
    }
    for title, rows in sections.items():
        lines += ["", f"{title}:", *rows] if rows else []
    absent = [what for what, some in (("No escapes.", reader.escapes), ("Replay needs no secret.", needs)) if not some]
    return lines + ["", " ".join(absent)] * bool(absent)


def _counted(counts: Counter[str]) -> list[str]:
    return [f"  {count:>6,}  {name}" for name, count in counts.most_common()]


def _step(reader: Reader, number: int) -> list[str]:
    steps, request, lines = 0, None, []
    for event in reader:
        if event.kind == "request" and event.sender == "peer":
            steps += 1
            if steps == number:
                request, lines = event, [f"Step {number}: {event.label}"]
        if request and event.exchange == request.exchange:
            where = f"{reader.path}:{event.line}, +{event.time - request.time:.3f} s"
            lines += ["", f"{event.kind} from the {event.sender} ({where})"]
            lines += [f"  {line}" if line else "" for line in _event(event)]
    if not request:
        raise Unverified(f"{reader.path} has {plural(steps, 'step')}: there is no step {number}")
    return lines


def _event(event: Event) -> list[str]:
    heads = [
        event.method and f"{event.method} {event.origin}{event.target} {event.protocol}".rstrip(),
        event.status and f"{'close code' if event.kind == 'end' else 'status'} {event.status}",
        *[f"{name}: {value}" for name, value in event.headers],
        event.error,
        event.lacks and f"(the imported file lacked: {', '.join(event.lacks)})",
        event.digest and f"(a body over the limit: {event.digest})",
    ]
    lines = [str(line) for line in heads if line]
    return lines + [""] * bool(lines and event.body) + (event.body.removesuffix("\n").split("\n") if event.body else [])
