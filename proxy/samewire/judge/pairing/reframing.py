"""An answer that is a stream on one side and a whole body on the other."""

from samewire.bodies import headers
from samewire.bodies.values import literal
from samewire.events import Message, Request, Response, Stream
from samewire.events.framing import read_body
from samewire.judge.comparison.heads import POSITION
from samewire.model.text import to_bytes
from samewire.protocols import answer_id, may_reframe, messages_in


def is_allowed(request: Request, answer: Response) -> bool:
    """Says that the protocol lets the server choose, and that the client accepted what it chose."""
    if not may_reframe(request):
        return False
    if "headers" in request.lacks:
        return True
    accepted = headers.all_of(request.headers, "accept") or "*/*"
    media_type = answer.header("content-type").partition(";")[0].strip().lower()
    return headers.accepts(accepted, media_type, f"{media_type.partition('/')[0]}/*", "*/*")


def as_messages(response: Response, stream: Stream) -> list[tuple[Message, str]]:
    """Returns the messages that a body would be in a stream, each with the id of the request that it answers."""
    blank = Message(response.exchange, response.time, "daemon", line=response.line, lacks=(POSITION,))
    if stream == "parts" and response.body:
        head = response.replace(stream=stream, headers=(("content-type", response.header("content-type")),))
        return [(part.into(blank), "") for part in read_body(head, to_bytes(response.body, response.charset))]
    if batch := messages_in(response):
        return [(blank.replace(body=literal(message)), answer_id(message)) for message in batch]
    if response.body or response.digest:
        return [(blank.replace(body=response.body, digest=response.digest), "")]
    return []
