"""Finds what keeps a client from reading a body, even where samewire reads the same values from it.

Samewire opens any coding and goes by the content, so that it sees every secret. A client goes by the headers. Each
check here describes what is wrong with one event. It is a difference only if the recorded event was not wrong too.
"""

from collections.abc import Callable

from samewire.bodies import headers, multipart, xmls
from samewire.bodies.compression import codings
from samewire.events import Event, Request, Response
from samewire.events.contents import charset_named
from samewire.judge.comparison.mismatch import Mismatch
from samewire.judge.comparison.trees import Comparer
from samewire.model.places import BODY, Place


def _unaccepted_coding(request: Event, event: Event) -> str:
    """A request with no Accept-Encoding accepts any coding."""
    accepted = headers.all_of(request.headers, "accept-encoding") if event.header("content-encoding") else None
    if accepted is None or not isinstance(event, Response) or not (event.body or event.digest or event.stream):
        return ""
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
    """A change of the charset that Content-Type names is a difference in that header already."""
    named = charset_named(event.header("content-type")) if event.charset else ""
    is_named = event.charset == named or (named and event.charset.startswith(f"{named}-"))  # such as utf-16-le
    return "" if is_named else f"text in {event.charset}"


_CHECKS: tuple[tuple[Place, str, Callable[[Event, Event], str]], ...] = (
    (("header", "content-encoding"), "a coding that the client accepted", _unaccepted_coding),
    (("header", "content-type"), "the boundary that the body uses", _wrong_boundary),
    (BODY, "text in the encoding that a client expects", _unnamed_encoding),
)


def compare_delivery(comparer: Comparer) -> list[Mismatch]:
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


def compare_well_formedness(comparer: Comparer) -> list[Mismatch]:
    """XHTML is compared as a page, but a client gives it to an XML parser."""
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
