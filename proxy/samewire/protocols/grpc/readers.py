"""Turns the bytes of one side of a call into events that hold JSON.

    a request with all its messages    a Request, whose body is the one message or a list of them
    a request that streams             a Request with `stream`, its Messages, and an empty one when it is complete
    an answer to a unary method        a Response with the message, if there is one, and the trailers
    any other answer                   a Response with `stream`, its Messages, and an End with the trailers

Only a schema says that a method is unary. An answer's compression, and whether its status came among the headers, leave
no trace.
"""

import time
from collections.abc import Iterator

from samewire.bodies.compression import Inflater, Undecodable
from samewire.events import End, Event, Headers, Message, Request, Response
from samewire.events.framing import EventReader
from samewire.model.text import to_bytes, to_text
from samewire.protocols.grpc import frames, metadata
from samewire.protocols.grpc.codec import ACCEPT_HEADERS, CODING_HEADERS, HTTP_HEADERS, LAST, Codec
from samewire.protocols.grpc.forms import Form

_LAST_FLAGS = {Form.WEB: frames.WEB_TRAILERS, Form.WEB_TEXT: frames.WEB_TRAILERS, Form.CONNECT: frames.CONNECT_END}


class OneMessageReader(EventReader):
    """Reads a body that is one message."""

    def __init__(self, codec: Codec, limit: int) -> None:
        super().__init__(codec.head, limit)
        self._codec, self.warning = codec, codec.warning

    def finish(self, trailers: Headers) -> Iterator[Event]:
        for event in super().finish(trailers):
            if event.digest:
                yield event
            else:
                yield event.replace(body=self._codec.to_json(to_bytes(event.body, event.charset)), charset="")


class FramedReader(EventReader):
    """Reads messages in frames."""

    def __init__(self, codec: Codec, limit: int) -> None:
        head = codec.head
        self._codec, self._limit, self.warning = codec, limit, codec.warning
        self._inflater = Inflater(head.header("content-encoding"))
        self._base64 = frames.Base64Reader() if codec.form is Form.WEB_TEXT else None
        self._splitter = frames.FrameSplitter(codec.coding, _LAST_FLAGS.get(codec.form, 0), limit)
        self._held: list[str] = []  # the messages so far, while the head is no stream
        self._held_size = 0
        self._trailers: Headers = ()  # those that came before the end
        if isinstance(head, Response):
            head = self._answer_head(head)
        self.head = head.replace(headers=metadata.readable(head.headers, codec.schema))

    def _answer_head(self, head: Response) -> Response:
        headers = tuple(each for each in head.headers if each[0].lower() not in (*CODING_HEADERS, *ACCEPT_HEADERS))
        if head.header("grpc-status"):  # a call that fails at once has all its metadata in one block
            self._trailers = tuple(each for each in headers if self._is_trailer(each[0].lower()))
            headers = tuple(each for each in headers if each not in self._trailers)
        method = self._codec.method
        is_unary = method and not method.server_streams and self._codec.form is not Form.CONNECT
        return head.replace(headers=headers, stream="" if is_unary else "frames")

    def _is_trailer(self, name: str) -> bool:
        return name not in HTTP_HEADERS if self._codec.form is Form.GRPC else name.startswith("grpc-")

    def start_streaming(self) -> list[Event]:
        """Makes a request one that streams, and returns its events so far."""
        self.head = self.head.replace(stream="frames", time=time.time())
        held, self._held = self._held, []
        return [self.head, *map(self._message, held)]

    def feed(self, data: bytes) -> Iterator[Event]:
        for piece in self._inflater.feed(data):
            for frame in self._splitter.feed(self._base64.feed(piece) if self._base64 else piece):
                yield from self._take(frame)

    def _take(self, frame: frames.Frame) -> Iterator[Event]:
        if frame.flags == frames.CONNECT_END:
            yield self._message(to_text(frame.data) or "{}", LAST)
        elif frame.flags == frames.WEB_TRAILERS:
            self._count_held(frame)
            self._trailers += metadata.parse_trailer_frame(frame.data)
        elif self.head.stream:
            yield self._message(self._codec.to_json(frame.data))
        else:
            self._count_held(frame)
            self._held.append(self._codec.to_json(frame.data))

    def _count_held(self, frame: frames.Frame) -> None:
        self._held_size += max(len(frame.data), 16)  # an empty message takes memory too
        if self._held_size > self._limit:
            raise Undecodable("the messages of a gRPC call are over the body limit")

    def finish(self, trailers: Headers) -> Iterator[Event]:
        self._inflater.finish()
        if self._base64:
            self._base64.finish()
        self._splitter.finish()
        trailers = metadata.readable(self._trailers + trailers, self._codec.schema)
        if not self.head.stream:
            body = "".join(self._held) if len(self._held) < 2 else f"[{', '.join(self._held)}]"
            yield self.head.replace(time=time.time(), body=body, trailers=trailers)
        elif isinstance(self.head, Request):
            yield self._message("", LAST)
        else:
            yield End(self.head.exchange, time.time(), self.head.sender, trailers=trailers)

    def unfinished(self) -> Iterator[Event]:
        return iter(())  # no client would show half a message

    def _message(self, body: str, fields: Headers = ()) -> Message:
        return Message(self.head.exchange, time.time(), self.head.sender, body=body, headers=fields)
