"""Finds, among the runs of several recorders, the plain UUIDs that only another run knew to be secret.

One recorder may meet a UUID as `session_id` and tag it, while another meets it under a harmless name and leaves it.
The tag's id is a digest that anybody can compute, so the plain value gives itself away. Other values with
such a digest need no help: every run hides them for their looks.
"""

from collections.abc import Callable, Iterable

from samewire.model.shapes import UUID
from samewire.model.tags import tags_in
from samewire.vault.store import Store, Strength, plain_digest


def recognise(read_texts: Callable[[], Iterable[str]], store: Store) -> None:
    """Adds those secrets to the store. `read_texts` gives all the redacted texts, and is called up to twice."""
    tags = (tag for text in read_texts() if "uuid" in text for tag in tags_in(text))
    wanted = {tag.id for tag in tags if tag.shape == "uuid"} - store.by_id.keys()
    if not wanted:
        return
    for text in read_texts():
        for value in UUID.findall(text):
            if plain_digest(value) in wanted:
                store.learn(value, Strength.STRONG)
