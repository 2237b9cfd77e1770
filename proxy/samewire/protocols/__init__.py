"""What the protocols on top of HTTP say about an event. Each function here asks every plug-in in `PLUGINS`.

A request's label is also the heading under which a rule file finds its step. Only JSON-RPC pairs a request with its
answer by an id in the body, and only gRPC has a status in its trailers. Those functions come straight from there.
"""

from collections.abc import Callable
from functools import lru_cache

from samewire.events import Event, Message, Request, Response
from samewire.model.places import Place
from samewire.model.shapes import ID, looks_random, reads_like_words
from samewire.model.tags import MARK
from samewire.protocols.base import Protocol
from samewire.protocols.graphql import GraphQl
from samewire.protocols.grpc import Grpc
from samewire.protocols.grpc import breaks_off as breaks_off
from samewire.protocols.grpc import credential_error as credential_error
from samewire.protocols.jsonrpc import JsonRpc
from samewire.protocols.jsonrpc import answer_id as answer_id
from samewire.protocols.jsonrpc import answered_id as answered_id
from samewire.protocols.jsonrpc import asks_in as asks_in
from samewire.protocols.jsonrpc import conversation_of as conversation_of
from samewire.protocols.jsonrpc import may_reframe as may_reframe
from samewire.protocols.jsonrpc import messages_in as messages_in
from samewire.protocols.jsonrpc import pairing_keys as pairing_keys
from samewire.protocols.stdio import Stdio

PLUGINS: tuple[Protocol, ...] = (Grpc(), JsonRpc(), GraphQl(), Stdio())
HANDSHAKES = frozenset(label for plugin in PLUGINS for label in plugin.handshakes)


def labels_of(request: Request) -> list[str]:
    """Returns the headings that name a step by its protocol, the narrowest first. A call has none."""
    if request.sender == "daemon":
        return []
    for plugin in PLUGINS:
        if labels := plugin.labels(request):
            return labels
    return []


def message_labels(message: Message) -> list[str]:
    """Returns the headings that name what a message on a stream asks for, such as `tool search`."""
    return [label for plugin in PLUGINS for label in plugin.message_labels(message)]


def request_ids(message: Message) -> set[str]:
    """Returns the ids of the requests that a peer's message makes, or that the daemon's message answers."""
    return {request_id for plugin in PLUGINS for request_id in plugin.request_ids(message)}


def label_of(request: Request) -> str:
    """Returns the name under which reports show a request."""
    labels = labels_of(request)
    return labels[0] if labels else endpoint_of(request)


def endpoint_of(request: Request, is_known_id: Callable[[str], bool] = lambda _: False) -> str:
    """Returns the method and the path without its ids, such as `GET /orders/{id}`."""
    segments = ["{id}" if looks_like_id(each) or is_known_id(each) else each for each in request.path.split("/")]
    endpoint = f"{request.method} {'/'.join(segments)}"
    return f"call {endpoint}" if request.sender == "daemon" else endpoint


@lru_cache(maxsize=4096)
def looks_like_id(segment: str) -> bool:
    if segment.isdigit() or MARK in segment or ID.search(segment):
        return True
    return len(segment) >= 8 and looks_random(segment) and not reads_like_words(segment)


def only_reads(request: Request) -> bool:
    """Says that a request changes nothing, by its HTTP method or by its protocol."""
    return request.method in ("GET", "HEAD", "OPTIONS") or any(plugin.only_reads(request) for plugin in PLUGINS)


def arguments_of(request: Request) -> Place:
    """Returns the place under which a request holds its caller's values, or none if they may stand anywhere."""
    return next(filter(None, (plugin.arguments(request) for plugin in PLUGINS)), ())


def is_refusal(answer: Event) -> bool:
    """Says that an answer is a 401 or a 403, or an error that hides behind a 200."""
    if isinstance(answer, Response) and answer.status in (401, 403):
        return True
    return any(plugin.is_refusal(answer) for plugin in PLUGINS)
