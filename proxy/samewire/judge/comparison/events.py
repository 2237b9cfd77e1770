"""Compares two whole events: the head, the body, whether a client can read that body, and of a call its query."""

from typing import NamedTuple

from samewire.bodies import forms, headers, multipart, xmls
from samewire.bodies.compression import codings
from samewire.events import Event, Message, Request, Response
from samewire.events.contents import charset_named, digest_of
from samewire.events.rows import Row
from samewire.judge.carrying.bindings import Proposal
from samewire.judge.comparison import assets, releases
from samewire.judge.comparison.context import Context, Mismatch, Position
from samewire.judge.comparison.heads import compare_heads
from samewire.judge.comparison.trees import Comparer
from samewire.judge.values import ids_and_tags_in
from samewire.model.places import BODY, STREAM
from samewire.rules import Rule


class Comparison(NamedTuple):
    mismatches: list[Mismatch]
    proposal: Proposal
    events: tuple[Event, Event] | None = None  # the recorded and the live one, if two were compared


def compare_events(context: Context, *, unheeded: frozenset[str] = frozenset(), studied: bool = False) -> Comparison:
    """Compares the two events of a context.

    `unheeded` names headers that do not count here. If `studied`, the proposal lists every UUID that is new.
    """
    target = context.target
    proposal = target.bindings.propose()
    # An id that both sides hold is itself, so it cannot be a fresh value for another. If it is bound to another
    # already, it is wrong even where it is equal.
    recorded_ids = ids_and_tags_in(context.old)
    shared = sorted(recorded_ids & ids_and_tags_in(context.new)) if recorded_ids else []
    stale = [key for key in shared if not proposal.ids.pair(key, key)]
    equal_may_matter = bool(stale) or (studied and bool(shared)) or context.exchange in target.around_edits
    found = _compare(context, proposal, unheeded, equal_may_matter or _body_holds_any(context, target.changed_runs))

    if any(each.part or each.change == "removed" for each in found):  # a renamed asset may have been left unpaired
        releases.without_renamed(Position(context, proposal, BODY), context.old.body, context.new.body)

    # An id with no pattern may have been met, in a link say, before the name that marks it as an id.
    learned = proposal.changed_runs()
    if learned and (found or _body_holds_any(context, learned)):
        found = _compare_again(context, proposal, unheeded)

    # An id that requests use and that both bodies hold was there before the replay, so it never binds to another.
    if used := target.usage.random_runs:
        proposal.ids.steady_runs.own.update(dict.fromkeys(used & context.shared_runs, True))
    return Comparison(found, proposal, (context.old, context.new))


def _compare_again(context: Context, proposal: Proposal, unheeded: frozenset[str]) -> list[Mismatch]:
    """Compares once more, knowing the ids that the first comparison bound. What that one guessed stays a guess."""
    guesses = [each for each in proposal.explanations if each.guess]
    proposal.explanations = []
    proposal.uses.own.clear()
    found = _compare(context, proposal, unheeded, equal_may_matter=True)
    guessed = {each.place for each in guesses}
    others = [each for each in proposal.explanations if each.place not in guessed or isinstance(each.reason, Rule)]
    proposal.explanations = guesses + others
    return found


def _body_holds_any(context: Context, runs: set[str]) -> bool:
    """Says whether both bodies may hold one of some ids, each given as its `longest_run`."""
    return bool(runs) and ("" in runs or not runs.isdisjoint(context.shared_runs))


def _compare(context: Context, proposal: Proposal, unheeded: frozenset[str], equal_may_matter: bool) -> list[Mismatch]:
    """Walks the two events once. It passes over equal values, unless one may be stale or a `carry` rule may bind it."""
    old, new, target = context.old, context.new, context.target
    in_body = Comparer(context, proposal, visits_equal=equal_may_matter or target.kinds.may_be_in_body(old))
    in_head = Comparer(context, proposal, visits_equal=equal_may_matter or bool(target.kinds))
    found = assets.compare(in_body, lambda: _compare_bodies(in_body, old, new))  # first: here names say what is an id
    if isinstance(old, Request) and isinstance(new, Request):
        found += in_head.values(("query",), _query_of(old), _query_of(new))
    return compare_heads(in_head, unheeded) + _compare_delivery(in_head) + found


def _compare_bodies(comparer: Comparer, old: Event, new: Event) -> list[Mismatch]:
    if "body" in old.lacks:
        return []
    if isinstance(old, Row) and isinstance(new, Row):
        return comparer.values(old.place, old.values, new.values)
    if old.digest or new.digest:
        digests = old.digest or digest_of(old), new.digest or digest_of(new)
        return [] if digests[0] == digests[1] else comparer.forgivable(BODY, *digests)
    if any(isinstance(each, Request | Response) and each.stream for each in (old, new)):
        return []
    found = comparer.bodies() or _compare_well_formedness(comparer)
    if isinstance(old, Message) and isinstance(new, Message) and old.binary != new.binary:
        found += comparer.part(STREAM, "binary" if old.binary else "text", "binary" if new.binary else "text")
    return found


def _query_of(call: Request) -> dict[str, object]:
    return {"(path)": call.path, **forms.tree(call.query)}


def _compare_delivery(comparer: Comparer) -> list[Mismatch]:
    """Finds what keeps a client from reading the live body, unless the recorded one had the same fault.

    Samewire opens any coding and goes by the content, so that it sees every secret. A client goes by the headers.
    """
    context = comparer.context
    old, new, request = context.old, context.new, context.operation.request
    if not isinstance(old, Request | Response) or "body" in old.lacks or "headers" in old.lacks:
        return []
    found = []
    for place, as_it_should_be, check in _CHECKS:
        fault = check(request, new)
        if fault and fault != check(request, old):
            found += comparer.forgivable(place, check(request, old) or as_it_should_be, fault)
    # Clients that were made for an encoding which no header names do not expect UTF-8 either.
    if old.charset and not new.charset and new.body and (expected := _unnamed_encoding(request, old)):
        found += comparer.forgivable(BODY, expected, "text in utf-8")
    return found


def _unaccepted_coding(request: Event, event: Event) -> str:
    """Names a compression that the request did not ask for. A client that asks for none, such as curl, opens none."""
    if not event.header("content-encoding") or not isinstance(event, Response) or "headers" in request.lacks:
        return ""
    if not (event.body or event.digest or event.stream):
        return ""
    accepted = ", ".join(request.header_values("accept-encoding"))
    for coding in codings(event.header("content-encoding")):
        if not headers.accepts(accepted, coding.removeprefix("x-"), "*"):
            return f"{coding}, which the client did not accept"
    return ""


def _wrong_boundary(request: Event, event: Event) -> str:
    content_type = event.header("content-type")
    if not event.body or not content_type.lower().startswith("multipart/"):
        return ""
    is_used = multipart.uses_boundary(event.body, headers.parameter_of(content_type, "boundary"))
    return "" if is_used else "a boundary that the body does not use"


def _unnamed_encoding(request: Event, event: Event) -> str:
    """Names the encoding of a body, if it is neither UTF-8 nor the charset that Content-Type gives."""
    named = charset_named(event.header("content-type")) if event.charset else ""
    is_named = event.charset == named or (named and event.charset.startswith(f"{named}-"))  # such as utf-16-le
    return "" if is_named else f"text in {event.charset}"


# Each check describes a fault of one event, or returns nothing. Before it stand its place, and how things should be.
_CHECKS = (
    (("header", "content-encoding"), "a coding that the client accepted", _unaccepted_coding),
    (("header", "content-type"), "the boundary that the body uses", _wrong_boundary),
    (BODY, "text in the encoding that a client expects", _unnamed_encoding),
)


def _compare_well_formedness(comparer: Comparer) -> list[Mismatch]:
    """Finds XHTML that is no longer well-formed. It is compared as a page, but a client parses it as XML."""
    old, new = comparer.context.old, comparer.context.new
    if "xhtml" in new.header("content-type").lower() and new_syntax_error(old, new):
        return comparer.forgivable(BODY, "well-formed XML", "ill-formed XML")
    return []


def new_syntax_error(old: Event, new: Event) -> str:
    """Returns why an XML parser refuses the live body, if it takes the recorded one."""
    if old.body == new.body or not new.body or not xmls.is_declared(old.body, old.document.media_type):
        return ""
    error = xmls.syntax_error(new.body)
    return error if error and not xmls.syntax_error(old.body) else ""
