"""Mends two gaps in mitmproxy's HTTP/1.1, which would break traffic that works without the recorder.

mitmproxy takes an interim answer, such as 103 Early Hints, for the final one, and it never finishes a message that has
trailers. No hook comes early enough for either, so two of its methods are wrapped.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from h11._readers import ContentLengthReader
from mitmproxy import http
from mitmproxy.proxy.events import Event
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers.http._http1 import Http1Client, Http1Connection, Http1Server

_INTERIM = re.compile(rb"HTTP/1\.[01] 1(?!01)\d\d[ \r\n]")  # 101 is the last answer before another protocol
_MARK = "samewire_dropped_trailers"

_Method = Callable[[Any, Any], CommandGenerator[None]]


@cache
def mend_mitmproxy() -> None:
    """Installs both wrappers, once in a process."""
    Http1Client.read_headers = _skipping_interim_answers(Http1Client.read_headers)  # type: ignore[method-assign,assignment]
    Http1Connection.read_body = _dropping_trailers(Http1Connection.read_body)  # type: ignore[method-assign,assignment]


def dropped_trailers(message: http.Message) -> bool:
    """Returns whether a message came with trailers that were not passed on."""
    return hasattr(message, _MARK)


def _skipping_interim_answers(read_headers: _Method) -> _Method:
    def wrapper(connection: Http1Client, event: Event) -> CommandGenerator[None]:
        while connection.request and _INTERIM.match(bytes(connection.buf)):
            if connection.buf.maybe_extract_lines() is None:  # the rest of it is still to come
                break
        yield from read_headers(connection, event)

    return wrapper


def _dropping_trailers(read_body: _Method) -> _Method:
    def wrapper(connection: Http1Connection, event: Event) -> CommandGenerator[None]:
        try:
            yield from read_body(connection, event)
        except NotImplementedError:  # it has read the trailers, so all that is left is an empty body
            message = connection.request if isinstance(connection, Http1Server) else connection.response
            setattr(message, _MARK, True)
            connection.body_reader = ContentLengthReader(0)
            yield from read_body(connection, event)

    return wrapper
