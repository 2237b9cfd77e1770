"""Moves the message of a Connect GET from its query to its body, as JSON, and back.

So `GET /shop.Orders/Get?encoding=proto&base64=1&message=CgE3` is stored with `message=` and the body `{"id": "7"}`.
"""

import base64
import re
from collections.abc import Iterator
from urllib.parse import quote, unquote_to_bytes

from samewire.bodies.compression import Undecodable, compress
from samewire.events import Event, Headers, Request
from samewire.events.framing import EventReader
from samewire.model.text import to_bytes
from samewire.protocols.grpc import frames, query_of
from samewire.protocols.grpc.codec import Codec

_MESSAGE = re.compile(r"(?<=[?&]message=)[^&]*")


class QueryReader(EventReader):
    """Reads a request whose message is in its query."""

    def __init__(self, request: Request, limit: int) -> None:
        super().__init__(request, limit)
        self._request, self._limit, self._codec = request, limit, _codec_for(request)
        self.warning = self._codec.warning

    def finish(self, trailers: Headers) -> Iterator[Event]:
        (event,) = super().finish(trailers)
        if event.body or event.digest:
            raise Undecodable("a Connect GET has a body")
        target, query = self._request.target, query_of(self._request)
        data = unquote_to_bytes(to_bytes(_MESSAGE.findall(target)[0].replace("+", " ")))
        if query.get("base64") == "1":
            data = _from_base64(data)
        if data and query.get("compression", "identity") != "identity":
            data = frames.inflate(data, query["compression"], self._limit)
        yield event.replace(target=_MESSAGE.sub("", target), body=self._codec.to_json(data))


def with_message_in_query(request: Request) -> Request:
    """Undoes `QueryReader`."""
    query = query_of(request)
    data = _codec_for(request).to_bytes(request.body)
    if query.get("compression") in frames.CODINGS:
        data = compress(data, query["compression"])
    if query.get("base64") == "1":
        data = base64.urlsafe_b64encode(data).rstrip(b"=")
    return request.replace(target=_MESSAGE.sub(quote(data, safe=""), request.target), body="")


def _codec_for(request: Request) -> Codec:
    """Returns the translator for the same message in a stream of Connect."""
    media_type = f"application/connect+{query_of(request)['encoding']}"
    return Codec(request, request.replace(headers=(("content-type", media_type),)))


def _from_base64(text: bytes) -> bytes:
    unpadded = text.rstrip(b"=")
    try:
        return base64.b64decode(unpadded + b"=" * (-len(unpadded) % 4), b"-_", validate=True)
    except ValueError:
        raise Undecodable("the message of a Connect GET is not base64") from None
