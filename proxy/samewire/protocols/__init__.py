"""What the protocols on top of HTTP say about an event. Each function here asks every plug-in in `PLUGINS`.

A request's label is also the heading under which a rule file finds its step.
"""

from collections.abc import Callable
from functools import lru_cache

from samewire.bodies.values import Tree
from samewire.events import Event, Message, Request, Response
from samewire.model.shapes import ID, looks_random, reads_like_words
from samewire.model.tags import MARK
from samewire.protocols.base import Ask, Protocol
from samewire.protocols.graphql import GraphQl
from samewire.protocols.grpc import Grpc
from samewire.protocols.jsonrpc import JsonRpc
from samewire.protocols.stdio import Stdio

PLUGINS: tuple[Protocol, ...] = (Grpc(), JsonRpc(), GraphQl(), Stdio())


def labels_of(request: Request) -> list[str]:
    """Returns the headings that name a step by its protocol, the narrowest first. A call has none."""
    if request.sender == "daemon":
        return []
    for plugin in PLUGINS:
        if labels := plugin.labels(request):
            return labels
    return []


def message_labels(message: Message) -> list[str]:
    return [label for plugin in PLUGINS for label in plugin.message_labels(message)]


def request_ids(message: Message) -> set[str]:
    return {request_id for plugin in PLUGINS for request_id in plugin.request_ids(message)}


def label_of(request: Request) -> str:
    """Returns the name under which reports show a request."""
    labels = labels_of(request)
    return labels[0] if labels else endpoint_of(request)


def endpoint_of(request: Request, is_known_id: Callable[[str], bool] = lambda _: False) -> str:
    """Returns the method and the path without its ids, such as `GET /orders/{id}`."""
    segments = ["{id}" if _looks_like_id(each) or is_known_id(each) else each for each in request.path.split("/")]
    endpoint = f"{request.method} {'/'.join(segments)}"
    return f"call {endpoint}" if request.sender == "daemon" else endpoint


@lru_cache(maxsize=4096)
def _looks_like_id(segment: str) -> bool:
    if segment.isdigit() or MARK in segment or ID.search(segment):
        return True
    return len(segment) >= 8 and looks_random(segment) and not reads_like_words(segment)


def only_reads(request: Request) -> bool:
    """Says that a request changes nothing, by its HTTP method or by its protocol."""
    return request.method in ("GET", "HEAD", "OPTIONS") or any(plugin.only_reads(request) for plugin in PLUGINS)


def is_refusal(answer: Event) -> bool:
    """Says that an answer is a 401 or a 403, or an error that hides behind a 200."""
    if isinstance(answer, Response) and answer.status in (401, 403):
        return True
    return any(plugin.is_refusal(answer) for plugin in PLUGINS)


def credential_error(answer: Event) -> str:
    return next(filter(None, (plugin.credential_error(answer) for plugin in PLUGINS)), "")


def breaks_off(end: Event) -> bool:
    return any(plugin.breaks_off(end) for plugin in PLUGINS)


def may_reframe(request: Request) -> bool:
    return any(plugin.may_reframe(request) for plugin in PLUGINS)


def messages_in(event: Event) -> list[Tree]:
    return [message for plugin in PLUGINS for message in plugin.messages(event)]


def asks_in(event: Event) -> list[Ask]:
    return [ask for plugin in PLUGINS for ask in plugin.asks(event)]


def answer_id(message: Tree) -> str:
    return next(filter(None, (plugin.answer_id(message) for plugin in PLUGINS)), "")


def pairing_keys(message: Tree) -> list[str]:
    return [key for plugin in PLUGINS for key in plugin.pairing_keys(message)]


def conversation_of(event: Event) -> str:
    return next(filter(None, (plugin.conversation(event) for plugin in PLUGINS)), "")
