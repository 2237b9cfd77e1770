"""Compares ETags and the dates of files. Each stands for the content of its URL, and a new install may change it."""

from samewire.events import Request, Response
from samewire.judge.carrying.bindings import Bindings
from samewire.judge.comparison import secrets, times
from samewire.judge.comparison.context import Position
from samewire.judge.explanation import Reason
from samewire.model import tags
from samewire.model.lazy import regex
from samewire.model.randomness import has_degenerated
from samewire.model.shapes import is_plain_words, looks_random
from samewire.model.times import parse_time

CONDITIONS = {"etag": "if-none-match", "last-modified": "if-modified-since"}  # the header that sends each one back

_ETAG = regex(r'(?s)(?P<weak>W/)?(?P<quote>"?)(?P<value>.+?)(?P=quote)')


def same_etag(here: Position, recorded: str, live: str) -> bool:
    """Binds two ETags. The live one may differ from the recorded one, but it must change exactly when that did."""
    ours, theirs = _ETAG.fullmatch(recorded), _ETAG.fullmatch(live)
    if not ours or not theirs or ours.group("weak", "quote") != theirs.group("weak", "quote"):
        return recorded == live
    old, new, etags, operation = ours["value"], theirs["value"], here.bindings.etags, here.context.operation
    if tags.TAG.fullmatch(old) and tags.TAG.fullmatch(new):
        return secrets.are_same(here._replace(carried=True), old, new)
    url = _url_read(here)
    is_stored = not url and here.context.target.evidence.holds_etag(operation.step.id, old)
    if old != new and (is_stored or is_plain_words(new) or has_degenerated(old, new)):
        return False
    # Two files may share an ETag in one install only. One that a write or a body gave is the same wherever it stands.
    expected = (etags.served.get((url, old)) or etags.served.get(("", old))) if url else etags.live.get(old)
    # A digest stands for one content wherever it is served. A counter, or a file's size and date, need not.
    is_digest = new.isalnum() and not new.isdigit() and looks_random(new) and not (url and "." in operation.path)
    key = "" if is_digest else url or operation.path, new
    if expected not in (None, new) or etags.recorded.get(key) not in (None, old):
        return False
    etags.live[old], etags.recorded[key], etags.served[url, old] = new, old, new
    return old == new or _echoed(here, Reason.ETAG, old, new)


def same_date(here: Position, old: str, new: str) -> bool:
    """Binds two `Last-Modified` that are written alike. That of something newer than the recording is a plain time."""
    served, url, then, now = here.bindings.etags.served, _url_read(here), parse_time(old), parse_time(new)
    if not (url and then and now and here.context.target.clock.is_before_recording(then.seconds + then.precision)):
        return old == new or times.are_same(here, old, new)
    if (then.format, then.zone) != (now.format, now.zone) or served.get((url, old)) not in (None, new):
        return False
    served[url, old] = new
    return old == new or _echoed(here, Reason.FILE_DATE, old, new)


def _echoed(here: Position, reason: Reason, old: str, new: str) -> bool:
    times.echo(here, old, new)
    return here.explain(reason, old, new)


def _url_read(here: Position) -> str:
    """Returns the URL that a validator stands for, if it is in the header of the answer to a GET or a HEAD."""
    request, is_own = here.context.operation.request, here.place[0] == "header" and here.place[1] in CONDITIONS
    return request.target if is_own and isinstance(request, Request) and not here.context.operation.may_create else ""


def has_moved(bindings: Bindings, request: Request, live: Response) -> bool:
    """Says whether the candidate has another validator than a request sent, and has not shown it at this URL before."""
    for name, condition in CONDITIONS.items():
        ours, theirs = _ETAG.fullmatch(request.header(condition)), _ETAG.fullmatch(live.header(name))
        if ours and theirs and (request.target, ours["value"]) not in bindings.etags.served:
            sent = bindings.etags.live.get(ours["value"]) or bindings.searched.echoes.get(ours["value"])
            if theirs["value"] != (sent or ours["value"]):
                return True
    return False


def with_content(unmodified: Response, held: Response) -> Response:
    """Returns what a recorded 304 stood for: the 200 that the capture holds, with the headers that the 304 renewed."""
    kept = [(name, value) for name, value in held.headers if name.lower() != "set-cookie"]
    headers = (*unmodified.headers, *((name, value) for name, value in kept if not unmodified.header(name.lower())))
    return held.replace(exchange=unmodified.exchange, time=unmodified.time, line=unmodified.line, headers=headers)
