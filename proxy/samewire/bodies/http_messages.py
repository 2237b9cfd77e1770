"""An HTTP request or response inside a body, as in a part of a batch."""

import re

from samewire.bodies import headers
from samewire.bodies.values import FieldSpan, Format, Tree
from samewire.model.lazy import regex

_MESSAGE_HEAD = regex(
    r"(?:HTTP/\d(?:\.\d)? (?P<status>\d{3})(?: [^\r\n]*+)?|(?P<request>[A-Z]{3,10} \S++) HTTP/\d(?:\.\d)?)\r?\n"
    r"(?P<headers>(?:[\w-]++:[^\r\n]*+\r?\n)*+)"
    r"(?:\r?\n|\Z)"
)


def recognises(text: str, media_type: str) -> bool:
    return bool(_MESSAGE_HEAD.match(text))


def _head(text: str) -> re.Match[str]:
    head = _MESSAGE_HEAD.match(text)
    if not head:
        raise ValueError("not an HTTP message")
    return head


def tree(text: str) -> Tree:
    """As on the wire, the version, the reason after the status and the transport's headers do not count."""
    head = _head(text)
    first_line = {"#status": head["status"].encode()} if head["status"] else {"#request": head["request"]}
    return first_line | {"#headers": headers.comparable_block(head["headers"]), "body": text[head.end() :]}


def fields(text: str) -> list[FieldSpan]:
    """The head is one plain text. It loses its last line end, or it would be read as a message again."""
    head = _head(text)
    return [FieldSpan((), 0, len(head[0].rstrip())), FieldSpan(("body",), head.end(), len(text))]


HTTP_MESSAGE = Format("HTTP message", tree, fields)
