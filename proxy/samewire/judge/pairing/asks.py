"""Finds the request that a message answers, in protocols whose answers name their requests by id."""

from samewire.events import Event
from samewire.judge.operation import Operation
from samewire.protocols import answer_id, asks_in, messages_in


class OpenAsks:
    """The requests that await such an answer, by conversation and id."""

    def __init__(self) -> None:
        self._operations: dict[tuple[str, str], Operation] = {}

    def add(self, conversation: str, ask_id: str, operation: Operation) -> None:
        self._operations[conversation, ask_id] = operation

    def find(self, conversation: str, ask_id: str) -> Operation | None:
        return self._operations.get((conversation, ask_id))

    def close(self, conversation: str, ask_id: str) -> None:
        self._operations.pop((conversation, ask_id), None)

    def close_all_in(self, conversation: str, request: Event) -> None:
        for ask in asks_in(request) if self._operations else ():
            self.close(conversation, ask.id)


def answered_by(event: Event) -> str:
    """Returns the id of the request that an event answers, or nothing."""
    messages = messages_in(event)
    return answer_id(messages[0]) if messages else ""
