"""Compares ETags and the dates of files. Each stands for the content of its URL, and a new install may change it."""

from samewire.events import Request, Response
from samewire.judge.carrying.bindings import Bindings
from samewire.judge.carrying.target import TargetState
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


def cached_earlier(bindings: Bindings, request: Request) -> dict[str, str]:
    """Returns the validators that a request sends, though no answer has shown them at its URL, by their names."""
    sent = {name: tag["value"] for name, asked in CONDITIONS.items() if (tag := _ETAG.fullmatch(request.header(asked)))}
    return {name: value for name, value in sent.items() if (request.target, value) not in bindings.etags.served}


def has_moved(bindings: Bindings, request: Request, answer: Response) -> bool:
    """Says whether an answer has another validator than the one that the client had cached earlier."""
    for name, ours in cached_earlier(bindings, request).items():
        theirs = _ETAG.fullmatch(answer.header(name))
        if theirs and theirs["value"] != (bindings.etags.live.get(ours) or bindings.searched.echoes.get(ours) or ours):
            return True
    return False


def by_content(target: TargetState, request: Request, old: Response, new: Response) -> tuple[Response, Response]:
    """Takes each 304 for the 200 that it stands for, if its content is known and the validators explain the status."""
    moved = [has_moved(target.bindings, request, each) for each in (old, new)]
    is_renewed = (old.status, new.status) == (304, 200) and moved[1]
    if is_renewed and old.exchange in target.cached:
        old = with_content(old, target.cached[old.exchange])
    is_current = new.status == 304 and new.body and (old.status == 304 or (old.status, *moved) == (200, True, False))
    return (old.replace(status=200), new.replace(status=200)) if old.body and (is_renewed or is_current) else (old, new)


def with_content(unmodified: Response, held: Response) -> Response:
    """Returns a 304 with what it stood for: the body of a 200, and those of its headers that the 304 did not renew."""
    kept = held.without_headers("set-cookie").headers
    headers = (*unmodified.headers, *((name, value) for name, value in kept if not unmodified.header(name.lower())))
    return unmodified.replace(headers=headers, body=held.body, charset=held.charset, claims=held.claims)
