"""GraphQL, over HTTP and over a WebSocket.

A `skip` rule is only safe if every way to send an operation is known. So this reads URLs, JSON, batches, forms,
multipart uploads, persisted operations and the messages of a WebSocket.
"""

from functools import lru_cache
from typing import Any, NamedTuple

from samewire.bodies import forms, jsons
from samewire.bodies.values import Tree, literal
from samewire.events import Event, Message, Request, Response
from samewire.model.lazy import regex
from samewire.model.literals import holds
from samewire.model.places import Place
from samewire.model.tags import MARK, TAG
from samewire.protocols.base import NAME, UNNAMED, Protocol

# Clients send one of these in place of the text of an operation that the server has stored.
_STORED_OPERATION_KEYS = ("documentId", "doc_id", "queryId", "query_id", "query_hash", "operationId")
_MAY_BE_GRAPHQL = regex(r"query|Query|operationName|operationId|documentId|doc_id|variables")
_DOCUMENT_OPENING = regex(
    r"(?:[\s,\ufeff]++|#[^\r\n]*+)*+"
    r'(?:"""|\{\s*+[\w.#]|(?:query|mutation|subscription|fragment)\b[^{]*+\{)'
)
# For a document with a syntax error: the name of its first operation, or else its first field.
_LIKELY_NAME = regex(
    r"\s*+(?:(?:query|mutation|subscription)\b\s*+(\w*+)[^{]*+)?\{\s*+(?:\w++\s*+:\s*+)?([^\W\d]\w*+)(?!\")"
)
# The types of message on a WebSocket, in graphql-ws and in the protocol before it.
_REQUEST_FRAMES = ("subscribe", "start")
_ANSWER_FRAMES = ("next", "data", "error", "complete")
_MOST_TOKENS = 100_000


class _Definition(NamedTuple):
    """What is known of one GraphQL operation."""

    names: tuple[str, ...]  # its own name, or else those of its outermost fields
    only_reads: bool = False


class GraphQl(Protocol):
    headings = ("graphql OPERATION",)

    def labels(self, request: Request) -> list[str]:
        return _labels(_operations_in_request(request))

    def message_labels(self, message: Message) -> list[str]:
        frame = message.document.tree if '"payload"' in message.body else None
        if isinstance(frame, dict) and frame.get("type") in _REQUEST_FRAMES:
            return _labels(_operations(frame.get("payload"), at_graphql_path=False))
        return []

    def request_ids(self, message: Message) -> list[str]:
        frame = message.document.tree if '"type"' in message.body else None
        types = _REQUEST_FRAMES if message.sender == "peer" else _ANSWER_FRAMES
        if isinstance(frame, dict) and "id" in frame and frame.get("type") in types:
            return [literal(frame["id"])]
        return []

    def only_reads(self, request: Request) -> bool:
        operations = _operations_in_request(request)
        return bool(operations) and all(operation.only_reads for operation in operations)

    def arguments(self, request: Request) -> Place:
        return ("body", "variables") if _operations_in_request(request) else ()

    def is_refusal(self, answer: Event) -> bool:
        if isinstance(answer, Response) and answer.status >= 300:
            return False
        if not jsons.recognises(answer.body, "") or not holds(answer.body, "errors"):
            return False
        tree = answer.document.tree
        return isinstance(tree, dict) and bool(tree.get("errors")) and set(tree) <= {"errors", "data", "extensions"}


def _labels(operations: list[_Definition]) -> list[str]:
    return list(dict.fromkeys(f"graphql {name}" for operation in operations for name in operation.names))


def _operations_in_request(request: Request) -> list[_Definition]:
    at_graphql_path = "graphql" in request.path.lower()
    in_url = dict(forms.pairs(request.query)) if _MAY_BE_GRAPHQL.search(request.query) else {}
    if not request.body and not at_graphql_path and not in_url:
        return []
    # Servers take the parameters from both places, as when the URL names the operation and the body holds its text.
    calls = [in_url | each for each in _parameters_in_body(request) if isinstance(each, dict)] or [in_url]
    return [operation for parameters in calls for operation in _operations(parameters, at_graphql_path)]


def _parameters_in_body(request: Request) -> list[Tree]:
    """Returns the parameters of each operation. A batch has several."""
    document = request.document
    if request.body and document.media_type.partition(";")[0].strip() == "application/graphql":
        return [{"query": request.body}]
    if not _MAY_BE_GRAPHQL.search(request.body):
        return []
    tree = document.tree
    if document.format == "multipart" and isinstance(tree.get("operations"), str):
        tree = document.nested(tree["operations"]).tree
    return tree if isinstance(tree, list) else [tree]


def _operations(parameters: Tree, at_graphql_path: bool) -> list[_Definition]:
    """Returns the operations that one set of parameters may run. It is empty if they are not GraphQL."""
    if not isinstance(parameters, dict):
        return []
    query, name = parameters.get("query"), parameters.get("operationName")
    written = _operations_in_document(query) if isinstance(query, str) else ()
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        if not written and _hides_its_text(parameters, at_graphql_path):
            return [_Definition((UNNAMED,))]
        return list(written)
    if written:
        return [each for each in written if each.names == (name,)] or [_Definition((name,))]
    is_graphql = at_graphql_path or not parameters.keys().isdisjoint(("query", "variables", "extensions"))
    return [_Definition((name,))] if is_graphql else []


def _hides_its_text(parameters: dict[str, Tree], at_graphql_path: bool) -> bool:
    """Says that parameters run an operation which the server has stored, or whose text was redacted."""
    if "persistedQuery" in str(parameters.get("extensions")):
        return True
    # Other APIs use these names too, so something else must speak for GraphQL.
    if any(key in parameters for key in _STORED_OPERATION_KEYS):
        return at_graphql_path or "variables" in parameters
    query = parameters.get("query")
    return at_graphql_path and (MARK in str(query) if query else "variables" in parameters)


@lru_cache(maxsize=256)
def _operations_in_document(query: str) -> tuple[_Definition, ...]:
    """Parses a text such as `query Me { ... }`, and returns the operations that it defines."""
    if not _DOCUMENT_OPENING.match(query):  # many APIs have a parameter `query` for a search
        return ()
    import graphql  # this takes a while, and most services never need it

    try:
        # A tag may stand where a number stood.
        document = graphql.parse(TAG.sub("0", query), no_location=True, max_tokens=_MOST_TOKENS)
    except (graphql.GraphQLError, RecursionError):
        likely = _LIKELY_NAME.match(query)
        return (_Definition((likely[1] or likely[2], UNNAMED) if likely else (UNNAMED,)),)
    fragments = {
        each.name.value: each for each in document.definitions if isinstance(each, graphql.FragmentDefinitionNode)
    }
    operations = []
    for each in document.definitions:
        if isinstance(each, graphql.OperationDefinitionNode):
            names = (each.name.value,) if each.name else _outermost_fields(each, fragments)
            operations.append(_Definition(names, each.operation == graphql.OperationType.QUERY))
    return tuple(operations)


def _outermost_fields(operation: Any, fragments: dict[str, Any]) -> tuple[str, ...]:
    """Returns the names of an operation's own fields, also those that come through fragments."""
    names = []
    unseen = dict(fragments)  # fragments may refer to each other in a circle
    selections = list(operation.selection_set.selections)
    for selection in selections:  # the list grows as fragments are met
        if selection.kind == "field":
            names.append(selection.name.value)
        elif selection.kind == "inline_fragment":
            selections += selection.selection_set.selections
        elif selection.name.value in unseen:
            selections += unseen.pop(selection.name.value).selection_set.selections
    return tuple(names) or (UNNAMED,)
