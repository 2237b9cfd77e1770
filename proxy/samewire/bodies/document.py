"""A body, or a text inside one, that is parsed at most once."""

from functools import cached_property

from samewire.bodies.formats import formats_for
from samewire.bodies.values import FieldSpan, Tree

PLAIN_TEXT = "text"


class Document:
    """A text and what it says. Nothing is parsed until somebody asks."""

    def __init__(self, text: str, media_type: str = "") -> None:
        self.text = text
        self.media_type = media_type
        self._nested: dict[str, Document] = {}

    @property
    def format(self) -> str:
        """The name of the format that the text is in, or `text` if it is in none."""
        return self._parsed[0]

    @property
    def tree(self) -> Tree:
        """The values of the outermost layer. Of plain text, this is the text itself."""
        return self._parsed[1]

    @cached_property
    def fields(self) -> list[FieldSpan] | None:
        """Where the values of the outermost layer stand. Of plain text, this is None."""
        return fields_of(self.text, self.media_type)

    def nested(self, text: str) -> "Document":
        """Returns the document of a string inside this one, such as JSON within JSON."""
        if text not in self._nested:
            self._nested[text] = Document(text)
        return self._nested[text]

    @cached_property
    def _parsed(self) -> tuple[str, Tree]:
        for candidate in formats_for(self.text, self.media_type):
            if candidate.tree:
                try:
                    return candidate.name, candidate.tree(self.text)
                except ValueError:
                    continue
        return PLAIN_TEXT, self.text


def fields_of(text: str, media_type: str = "") -> list[FieldSpan] | None:
    """Returns the fields of a text in the first format that can read it, or None for plain text."""
    for candidate in formats_for(text, media_type):
        if candidate.fields:
            try:
                return candidate.fields(text)
            except ValueError:
                continue
    return None
