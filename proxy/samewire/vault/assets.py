"""Tells which bodies are assets: scripts, style sheets, fonts, images and the like.

A program is full of words such as `token:` and `password:` that name no value. So an asset is searched only for known
secrets and for token formats.
"""

import json
from functools import lru_cache

from samewire.events import Event
from samewire.model.lazy import regex
from samewire.vault.formats import Formatted, in_asset
from samewire.vault.index import SHORTEST_PIECE
from samewire.vault.looks import Span, runs_in

LARGE = 100_000  # in an asset of this size, known secrets are only looked for as they are, and not encoded

_BINARY = regex(r"(?:image|font|audio|video)/|application/(?:wasm|(?:x-)?font-|vnd\.ms-fontobject)")
_PROGRAM = regex(r"text/css|(?:text|application)/(?:x-)?(?:java|ecma)script")
_JSONP = regex(r"""[\s/*]*+(?:typeof [^(]{0,200})?[\w$.]++\(\s*+\[?\s*+\{\s*+\"""")
_OPENS_LIKE_JSON = regex(r"[\ufeff\s]*+[\[{]")


def is_asset(event: Event) -> bool:
    """Says that an event's body is an asset. Data that is labelled as one, as some old APIs label JSON, is not."""
    media_type = event.header("content-type").lower()
    is_served_program = event.kind == "response" and _PROGRAM.match(media_type)
    if not is_served_program and not _BINARY.match(media_type):
        return False
    return not _JSONP.match(event.body) and not _is_json(event.body)


@lru_cache(maxsize=8)
def tokens_and_runs(text: str) -> tuple[list[Formatted], list[Span]]:
    """Returns the token formats in a large asset, and the runs in which a known token may stand.

    A browser gets the same few bundles again and again, so the answer is kept.
    """
    return list(in_asset(text)), runs_in(text, SHORTEST_PIECE)


def _is_json(text: str) -> bool:
    if not _OPENS_LIKE_JSON.match(text):
        return False
    try:
        json.loads(text.removeprefix("\ufeff"), parse_int=len)
    except (ValueError, RecursionError):
        return False
    return True
