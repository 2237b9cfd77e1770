"""JSON-RPC, and the Model Context Protocol (MCP), which is built on it."""

from typing import NamedTuple

from samewire.bodies import jsons
from samewire.bodies.values import Tree, literal
from samewire.events import Event, Message, Request
from samewire.model.literals import holds
from samewire.model.places import Place
from samewire.model.tags import tags_in
from samewire.protocols.base import NAME, UNNAMED, Protocol

_READING_METHODS = (
    "ping",
    "tools/list",
    "prompts/list",
    "prompts/get",
    "resources/list",
    "resources/templates/list",
    "resources/read",
)


class Ask(NamedTuple):
    """A request inside a body or a message, whose answer will name it by its id."""

    id: str
    labels: list[str]


class JsonRpc(Protocol):
    headings = ("tool NAME", "rpc METHOD")
    session_headers = ("Mcp-Session-Id",)
    handshakes = ("rpc initialize", "rpc notifications/initialized")
    catalogue_name = "the tools in tools/list"

    def labels(self, request: Request) -> list[str]:
        return [label for message in messages_in(request) for label in _labels(message)]

    def message_labels(self, message: Message) -> list[str]:
        return [label for each in messages_in(message) for label in _labels(each)]

    def request_ids(self, message: Message) -> list[str]:
        if message.sender == "peer":
            return [ask.id for ask in asks_in(message)]
        return list(filter(None, map(answer_id, messages_in(message))))

    def catalogue(self, event: Event) -> list[str]:
        if event.sender != "daemon" or '"inputSchema"' not in event.body:
            return []
        results = [message.get("result") for message in messages_in(event)]
        lists = [result.get("tools") for result in results if isinstance(result, dict)]
        tools = [tool for listed in lists if isinstance(listed, list) for tool in listed]
        return [f"tool {_name(tool.get('name'))}" for tool in tools if isinstance(tool, dict)]

    def only_reads(self, request: Request) -> bool:
        methods = [message.get("method") for message in messages_in(request)]
        return bool(methods) and all(method in _READING_METHODS for method in methods)

    def arguments(self, request: Request) -> Place:
        messages = messages_in(request)
        if not messages:
            return ()
        has_arguments = messages[0].get("method") in ("tools/call", "prompts/get")
        return ("body", "params", "arguments") if has_arguments else ("body", "params")

    def is_refusal(self, answer: Event) -> bool:
        """Says that an answer is a JSON-RPC error, or the result of an MCP tool with `isError`."""
        body = answer.body
        if not jsons.recognises(body, "") or not holds(body, '"jsonrpc"') or not holds(body, "rror"):
            return False
        message = answer.document.tree
        if not _is_message(message):
            return False
        result = message.get("result")
        return "error" in message or (isinstance(result, dict) and result.get("isError") is True)


def may_reframe(request: Request) -> bool:
    """Says that the server may answer with a body or with a stream, as it likes."""
    return '"jsonrpc"' in request.body


def messages_in(event: Event) -> list[Tree]:
    """Returns the JSON-RPC messages in a body: one, or several for a batch."""
    if '"jsonrpc"' not in event.body or event.document.format not in ("JSON", "JSON Lines"):
        return []
    tree = event.document.tree
    items = tree if isinstance(tree, list) else [tree]
    return [item for item in items if _is_message(item)]


def asks_in(event: Event) -> list[Ask]:
    """Returns the requests in a body. Their answers may come later, or on another stream."""
    requests = [message for message in messages_in(event) if "id" in message and "method" in message]
    return [Ask(literal(request["id"]), _labels(request)) for request in requests]


def answer_id(message: Tree) -> str:
    """Returns the id of the request that a message answers, or an empty text if it is no answer."""
    if _is_message(message) and "id" in message and "method" not in message:
        return literal(message["id"])
    return ""


def answered_id(event: Event) -> str:
    """Returns the id of the request that an event's first message answers, or an empty text."""
    messages = messages_in(event)
    return answer_id(messages[0]) if messages else ""


def pairing_keys(message: Tree) -> list[str]:
    """Returns the keys of a message that only pair a request with its answer. They are never carried."""
    return ["id"] if _is_message(message) and "id" in message else []


def conversation_of(event: Event) -> str:
    """Returns the client's MCP session, which tells its request 1 from another client's request 1.

    The session is named in a header, or in MCP's oldest transport in the URL to post to.
    """
    name = ""
    if isinstance(event, Request):
        name = event.header("mcp-session-id") or event.query
    elif isinstance(event, Message) and event.header("type") == "endpoint":
        name = event.body.partition("?")[2]
    return " ".join(tag.id for tag in tags_in(name)) or name


def _is_message(value: Tree) -> bool:
    return isinstance(value, dict) and "jsonrpc" in value


def _labels(message: Tree) -> list[str]:
    """Returns the headings of one message, such as `tool search` and `rpc tools/call`."""
    method, params = message.get("method"), message.get("params")
    labels = []
    if method == "tools/call" and isinstance(params, dict) and "name" in params:
        labels.append(f"tool {_name(params['name'])}")
    if "method" in message:
        labels.append(f"rpc {_name(method)}")
    return labels


def _name(value: Tree) -> str:
    """Returns a name for a label. It is `(unnamed)` if the name was redacted, or if its key stands twice."""
    return value if isinstance(value, str) and NAME.fullmatch(value) else UNNAMED
