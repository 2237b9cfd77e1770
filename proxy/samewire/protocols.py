"""What MCP, JSON-RPC and GraphQL add to HTTP: a label for each request, and which answer belongs to which.

A label is also the heading under which a rule file finds the step.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from samewire.bodies import forms, jsons
from samewire.bodies.values import Tree, literal
from samewire.model.events import Event
from samewire.model.shapes import ID, looks_random, reads_like_words
from samewire.model.tags import MARK, tags_in

_OPERATION = re.compile(
    r"\s*+(?:(?:query|mutation|subscription)\b\s*+(\w*+)[^{]*+)?\{\s*+(?:\w++\s*+:\s*+)?([^\W\d]\w*+)(?!\")"
)
_COMMENT = re.compile(r"(?m)^\s*#.*")
_NAME = re.compile(r"[^\s<>]{1,200}")


def _json(text: str) -> Tree:
    try:
        return jsons.tree(text)
    except ValueError:
        return None


def rpc_messages(event: Event) -> list[dict[str, Any]]:
    """The JSON-RPC messages in a body: one, or several for a batch."""
    tree = _json(event.body) if '"jsonrpc"' in event.body else None
    return [
        item for item in (tree if isinstance(tree, list) else [tree]) if isinstance(item, dict) and "jsonrpc" in item
    ]


def rpc_labels(message: dict[str, Any]) -> list[str]:
    """The headings that name a JSON-RPC request or notification, the narrowest first."""
    method, params = message.get("method"), message.get("params")
    tool = params.get("name") if method == "tools/call" and isinstance(params, dict) else None
    named = (("tool", tool), ("rpc", method))
    return [f"{kind} {name}" for kind, name in named if isinstance(name, str) and _NAME.fullmatch(name)]


def rpc_id(message: Tree, *, answer: bool) -> str | None:
    """The id of an answer, or else of a request that awaits one."""
    if isinstance(message, dict) and "jsonrpc" in message and "id" in message and ("method" in message) != answer:
        return literal(message["id"])
    return None


def session_of(event: Event) -> str:
    """What tells one MCP client's ids from another's: a header, or in the oldest transport the URL to post to."""
    if event.kind == "message":
        return _session_key(event.body.partition("?")[2]) if event.header("type") == "endpoint" else ""
    return _session_key(event.header("mcp-session-id") or event.target.partition("?")[2])


def _session_key(text: str) -> str:
    return " ".join(tag.id for tag in tags_in(text)) or text


def _graphql(request: Event) -> str:
    tree: Tree = None
    if "query=" in request.target:
        tree = dict(forms.pairs(request.target.partition("?")[2]))
    elif '"query"' in request.body:
        tree = _json(request.body)
    elif request.body and request.header("content-type").startswith("application/graphql"):
        tree = {"query": request.body}
    if not isinstance(tree, dict) or not isinstance(tree.get("query"), str):
        return ""
    operation, name = _OPERATION.match(_COMMENT.sub("", tree["query"])), tree.get("operationName")
    if isinstance(name, str) and _NAME.fullmatch(name):
        return name
    return operation[1] or operation[2] if operation else ""


@lru_cache(maxsize=4096)
def _is_id(segment: str) -> bool:
    if segment.isdigit() or MARK in segment or ID.search(segment):
        return True
    return len(segment) >= 8 and looks_random(segment) and not reads_like_words(segment)


def endpoint_of(request: Event, is_bound: Callable[[str], bool] = lambda _: False) -> str:
    """`GET /orders/{id}`."""
    segments = ("{id}" if _is_id(segment) or is_bound(segment) else segment for segment in request.path.split("/"))
    return f"{'call ' * (request.sender == 'daemon')}{request.method} {'/'.join(segments)}"


def labels_of(request: Event) -> list[str]:
    """The headings that name a request by its protocol, the narrowest first. A batch is named by all that it holds."""
    if request.sender == "daemon":
        return []
    if messages := rpc_messages(request):
        return [label for message in messages for label in rpc_labels(message)]
    return [f"graphql {name}"] if (name := _graphql(request)) else []


def label_of(request: Event) -> str:
    return next(iter(labels_of(request)), None) or endpoint_of(request)


def is_refusal(answer: Event) -> bool:
    """A 401 or 403, or an error that hides behind a 200."""
    if answer.kind == "response" and answer.status in (401, 403):
        return True
    if "rror" not in answer.body or not isinstance(tree := _json(answer.body), dict):
        return False
    if "jsonrpc" in tree:
        return "error" in tree or (isinstance(tree.get("result"), dict) and tree["result"].get("isError") is True)
    return answer.status < 300 and bool(tree.get("errors")) and set(tree) <= {"errors", "data", "extensions"}
