"""Applies one of mitmproxy's filter expressions to the steps of a capture."""

from collections.abc import Iterable

from mitmproxy import connection, flowfilter, http
from mitmproxy.net.http import url

from samewire.events import Event, Request, Response
from samewire.judge.plan import Plan
from samewire.model.errors import Unverified
from samewire.model.text import to_bytes


def matching_steps(events: Iterable[Event], plan: Plan, expression: str) -> set[int]:
    """Returns the steps that match. The filter sees a request and its answer, as they are stored."""
    try:
        matches = flowfilter.parse(expression)
    except (ValueError, RecursionError):
        raise Unverified("the filter is not a mitmproxy filter expression, such as '~u /orders'") from None
    numbers = plan.step_numbers()
    unanswered: dict[int, Request] = {}
    steps = set()
    for event in events:
        if isinstance(event, Request):
            if event.exchange in numbers:
                unanswered[event.exchange] = event
        elif (isinstance(event, Response) or event.is_last) and event.exchange in unanswered:
            answer = event if isinstance(event, Response) else None
            if matches(_flow(unanswered.pop(event.exchange), answer)):
                steps.add(numbers[event.exchange])
    steps.update(numbers[exchange] for exchange, request in unanswered.items() if matches(_flow(request, None)))
    return steps


def _flow(request: Request, answer: Response | None) -> http.HTTPFlow:
    scheme, _, authority = request.origin.partition("://")
    host, port = url.parse_authority(authority, check=False)
    port = port or url.default_port(scheme) or 0
    sent = to_bytes(request.body)
    client = connection.Client(peername=(request.client, 0), sockname=("", 0))
    flow = http.HTTPFlow(client, connection.Server(address=(host, port)))
    line = map(to_bytes, (request.method, scheme, "", request.target, request.protocol))
    method, scheme_bytes, no_authority, path, version = line
    flow.request = http.Request(
        host, port, method, scheme_bytes, no_authority, path, version, _headers(request), sent, None, 0, 0
    )
    if answer:
        flow.response = http.Response(version, answer.status, b"", _headers(answer), to_bytes(answer.body), None, 0, 0)
    return flow


def _headers(event: Event) -> http.Headers:
    """Leaves out Content-Encoding, or mitmproxy would try to decompress a body that is stored plain."""
    pairs = [(to_bytes(name), to_bytes(value)) for name, value in event.headers if name.lower() != "content-encoding"]
    return http.Headers(pairs)
