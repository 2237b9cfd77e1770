"""The table of body formats.

The content decides what a text is, because a Content-Type can be wrong and a nested text has none. The media type only
settles what the content leaves open.

To add a format, write a module with a `Format` and a function that recognises it, and give them a row here.
"""

from collections.abc import Callable

from samewire.bodies import archives, forms, frames, http_messages, jsons, multipart, pages, stamps, xmls
from samewire.bodies.values import Format
from samewire.model import tags
from samewire.model.lazy import regex

# The first row that recognises a text decides. Its formats are tried in turn, and what none can read is plain text.
_TABLE: tuple[tuple[Callable[[str, str], bool], tuple[Format, ...]], ...] = (
    (frames.is_command, (frames.COMMAND,)),
    (jsons.recognises, (jsons.JSON, jsons.JSON_LINES, frames.FRAMED_JSON)),
    (pages.recognises, (pages.HTML,)),
    (xmls.is_declared, (xmls.XML, pages.ILL_FORMED_XML)),
    (xmls.recognises, (xmls.XML, pages.HTML)),
    (multipart.recognises, (multipart.MULTIPART,)),
    (http_messages.recognises, (http_messages.HTTP_MESSAGE,)),
    (archives.recognises, (archives.ARCHIVE,)),
    (stamps.recognises, (stamps.STAMPED,)),
    (forms.is_form, (forms.FORM,)),
    (forms.is_url, (forms.URL,)),
    (frames.recognises, (frames.FRAMED_JSON,)),
)

# Most strings inside a body are like this, and skip the table. A format that can look like one must narrow this.
_ONLY_WORDS = regex(rf"[\w .,:@+-]*+|{tags.PATTERN}")


def formats_for(text: str, media_type: str = "") -> tuple[Format, ...]:
    """Returns the formats that a text may be in, the likeliest first."""
    if not media_type and _ONLY_WORDS.fullmatch(text):
        return ()
    for recognises, formats in _TABLE:
        if recognises(text, media_type):
            return formats
    return ()
