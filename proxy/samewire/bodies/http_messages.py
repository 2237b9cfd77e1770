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
    """Returns the first line, headers and body. The version, the status's reason and transport headers are left out."""
    head = _head(text)
    first_line = {"#status": head["status"].encode()} if head["status"] else {"#request": head["request"]}
    return first_line | {"#headers": headers.comparable_block(head["headers"]), "body": text[head.end() :]}


def fields(text: str) -> list[FieldSpan]:
    """Returns the head as one text, and the body. With its last line end, the head would be read as a message again."""
    head = _head(text)
    return [FieldSpan((), 0, len(head[0].rstrip())), FieldSpan(("body",), head.end(), len(text))]


HTTP_MESSAGE = Format("HTTP message", tree, fields)
