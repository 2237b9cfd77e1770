"""Shortens two large bodies before they are parsed, by putting a numbered marker in place of each part that they share.

In `{"id": "1f0c…", "items": [100 KB]}`, equal items become `{"id": "1f0c…", "items": {"#folded": 0}}`. All that differs
keeps its place, so the comparison finds the same in the short texts as it would in the long ones.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby, product
from operator import eq

import msgspec
from ahocorasick_rs import BytesAhoCorasick

from samewire.bodies import jsons, pages
from samewire.bodies.document import Document
from samewire.bodies.formats import formats_for
from samewire.model.lazy import regex
from samewire.model.literals import as_ascii
from samewire.model.tags import MARK

LARGE = 4000  # characters; a smaller body is parsed quickly enough
_SMALLEST_PART = 500
_NEAR = 4000  # characters, by which fresh values may have moved a part of a page

_ONE_LEVEL = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw])
_COMMA = regex(r"\s*,\s*")
# Whatever these elements hold, a browser goes on in the same way after them.
_BLOCKS = ("article", "aside", "div", "dl", "footer", "header", "main", "nav", "ol", "section", "table", "ul")
# A comment or a script is matched whole, so that nothing in it is taken for a tag.
_NO_MARKUP = r"!--.*?(?:-->|\Z)|(?=[sStT][cCtTeE])(?i:(?P<raw>script|style|textarea)\b.*?(?:</(?P=raw)|\Z))"
_TEXT = regex(rf"(?s)<(?:{_NO_MARKUP})")
# The tags of the blocks, with their names. Without a name: how a match of `_TEXT` can begin.
_MARKS = [(f"<{name}{after}", name) for name in _BLOCKS for after in "> \t\r\n\f"]
_MARKS += [(f"</{name}>", name) for name in _BLOCKS]
_MARKS += [(f"<{''.join(letters)}", "") for letters in ("!--", *product("sStT", "cCtTeE", "rRyYxX"))]
_ANY_TAG = regex(rf"(?s)<(?:{_NO_MARKUP}|(?!{MARK})(/?)([A-Za-z][^\s/>]*+))")

Fold = tuple[str, str]  # a text that both bodies hold, and its marker


def folded(old: Document, new: Document) -> tuple[Document, Document] | None:
    """Returns two bodies of JSON or HTML without what they share, or None if that would not halve them."""
    if len(old.text) < LARGE:
        return None
    formats = {formats_for(each.text, each.media_type)[:1] for each in (old, new)}
    if formats == {(jsons.JSON,)}:
        name, parts = jsons.JSON.name, _shared_values(old.text, new.text)
        # A run of items leaves a 0 for each but the first, so that the items after it keep their indexes.
        folds = [(part, f'{{"#folded": {number}}}' + ",0" * (count - 1)) for number, (part, count) in enumerate(parts)]
    elif formats == {(pages.HTML,)}:
        name, blocks = pages.HTML.name, _shared_blocks(old.text, new.text)
        folds = [(part, _empty_block(tag, part, number)) for number, (tag, part) in enumerate(blocks)]
    else:
        return None
    if 2 * sum(len(part) for part, _ in folds) < len(old.text):
        return None
    short_old, short_new = (Document(_with_markers(each.text, folds), each.media_type) for each in (old, new))
    return (short_old, short_new) if short_old.format == short_new.format == name else None


def _with_markers(text: str, folds: list[Fold]) -> str:
    pieces, position = [], 0
    for part, marker in folds:
        start = text.find(part[:_SMALLEST_PART], position)  # a search for all of it would take ten times as long
        if start < 0 or not text.startswith(part, start):
            break
        pieces += [text[position:start], marker]
        position = start + len(part)
    return "".join([*pieces, text[position:]])


def _shared_values(old: str | msgspec.Raw, new: str | msgspec.Raw) -> Iterator[tuple[str, int]]:
    """Yields each large text that two JSON values have in the same place, and how many values stand in it."""
    try:
        ours, theirs = _ONE_LEVEL.decode(old), _ONE_LEVEL.decode(new)
    except (ValueError, msgspec.DecodeError, RecursionError):  # one of them is neither an object nor a list
        return
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs) > 2:
        yield from _shared_items(old if isinstance(old, str) else str(old, "utf-8"), ours, theirs)
    elif isinstance(ours, dict) and isinstance(theirs, dict):
        for key, value in ours.items():
            if len(value) < _SMALLEST_PART or key not in theirs:
                continue
            if value == theirs[key]:
                yield str(value, "utf-8"), 1
            else:
                yield from _shared_values(value, theirs[key])


def _shared_items(text: str, ours: list[msgspec.Raw], theirs: list[msgspec.Raw]) -> Iterator[tuple[str, int]]:
    """Yields each large run of equal items. The first item stays, since it says whether the list is a batch."""
    first = str(ours[0], "utf-8")
    comma = _COMMA.match(text, text.index(first, text.index("[") + 1) + len(first))
    separator, start = comma[0].encode() if comma else b",", 1
    for is_equal, run in groupby(map(eq, ours[1:], theirs[1:])):
        count = len(list(run))
        if is_equal and len(part := separator.join(ours[start : start + count])) >= _SMALLEST_PART:
            yield part.decode(), count
        start += count


def _shared_blocks(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Yields the name and the text of each large element, such as a table, that both pages hold at about one point."""
    reached, shift = 0, 0
    for start, end, name in _blocks(old):
        if start < reached or end - start < _SMALLEST_PART:
            continue
        part, expected = old[start:end], start + shift
        live_start = new.find(part[:_SMALLEST_PART], max(expected - _NEAR, reached + shift), expected + _NEAR)
        if live_start >= 0 and new.startswith(part, live_start) and _is_well_nested(part):
            reached, shift = end, live_start - start
            yield name, part


def _blocks(page: str) -> list[tuple[int, int, str]]:
    """Returns the start, the end and the name of each element among `_BLOCKS`, the outer ones first."""
    blocks, opened, reached = [], [], 0
    for number, start, end in _mark_finder().find_matches_as_indexes(as_ascii(page)):
        mark, name = _MARKS[number]
        if start < reached:
            continue
        if not name:
            reached = text.end() if (text := _TEXT.match(page, start)) else reached
        elif mark[1] != "/":
            opened.append((start, name))
        elif opened and name == opened[-1][1]:
            blocks.append((opened.pop()[0], end, name))
    return sorted(blocks)


@cache
def _mark_finder() -> BytesAhoCorasick:
    return BytesAhoCorasick([mark.encode() for mark, _ in _MARKS])


@lru_cache(maxsize=16)  # many pages share a menu or a footer
def _is_well_nested(block: str) -> bool:
    """Says whether an element closes all that it opens. A `<b>` that is left open would reach into what follows."""
    opened: list[str] = []
    for _, slash, name in _ANY_TAG.findall(block):
        if name in ("tr", "td", "th") and "table" not in opened:  # it would end a cell round the block
            return False
        if not name or name in pages.NEEDS_NO_END:
            continue
        if not slash:
            opened.append(name)
        elif not opened or opened.pop() != name:
            return False
    return not opened


@lru_cache(maxsize=16)
def _empty_block(name: str, block: str, number: int) -> str:
    """Writes the marker for an element, such as `<table folded=3></table>`.

    A `tbody` or a `colgroup` counts in places only if the page spells one out, so the marker does where the block did.
    """
    spelled_out = "".join(tag for tag in ("<tbody", "<colgroup") if tag in block.lower())
    return f"<{name} folded={number}{spelled_out}></{name}>"
