"""What a protocol on top of HTTP can tell the rest of samewire."""

from samewire.events import Event, Message, Request
from samewire.model.lazy import regex
from samewire.model.places import Place

NAME = regex(r"[^\s<>]{1,200}")  # what can stand in a heading
# This stands in a label for a name that cannot be read. Any `skip` rule of that kind may be meant for such a request.
UNNAMED = "(unnamed)"


class Protocol:
    """A plug-in. Every plug-in is asked about all traffic, and gives these empty answers for what is not its own."""

    headings: tuple[str, ...] = ()  # the forms of its headings in a rule file, such as `tool NAME`
    session_headers: tuple[str, ...] = ()  # those in which a server issues an id that clients then send back
    handshakes: tuple[str, ...] = ()  # the labels of the steps that a session needs before any other
    catalogue_name = ""  # what reports call the list that `catalogue` reads, if the protocol has one

    def labels(self, request: Request) -> list[str]:
        """Returns the headings that name a request, the narrowest first. A batch is named by all that it holds."""
        return []

    def message_labels(self, message: Message) -> list[str]:
        """Returns the headings that name what a peer asks for in a message, as on a WebSocket."""
        return []

    def request_ids(self, message: Message) -> list[str]:
        """Returns the ids of the peer's requests that a message makes, or that it answers if it is the daemon's."""
        return []

    def catalogue(self, event: Event) -> list[str]:
        """Returns the labels of all that the service offers, if this event of a step lists them."""
        return []

    def only_reads(self, request: Request) -> bool:
        """Says that a request changes nothing, though its HTTP method would allow that."""
        return False

    def arguments(self, request: Request) -> Place:
        """Returns the place under which a request holds its caller's values, if the rest is the protocol's own."""
        return ()

    def is_refusal(self, answer: Event) -> bool:
        """Says that an answer is an error, whatever its HTTP status."""
        return False
