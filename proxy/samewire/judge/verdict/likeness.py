"""Says whether the old build did the work that the recorded daemon did, though on other data.

Its answer may hold other values, and lists of other lengths. But it must be of the recorded kind: a success where that
was one, also inside a 200, a redirect to the same place, and a document of like shape.
"""

from collections.abc import Iterator
from urllib.parse import unquote

from samewire.bodies.document import PLAIN_TEXT, Document
from samewire.bodies.jsons import JSON_LINES
from samewire.bodies.pages import Page
from samewire.bodies.values import MAX_DEPTH, ORDER, Tree, literal, type_of
from samewire.events import Event, Response
from samewire.judge.verdict.causes import is_error, quote
from samewire.model.lazy import regex
from samewire.model.phrases import shortened
from samewire.model.places import words_of
from samewire.model.shapes import looks_random
from samewire.model.tags import MARK

_QUOTED = 100  # characters
_SAYS_WHETHER = regex(r"(?:is_|has_)?(?:success|successful|succeeded|ok|authenticated|(?:user_)?errors?|fault)")
_SAYS_HOW = regex(r"(?:err|error|ret|result|status|response)?_?(?:code|no)|ret|stat|status|result")
_SAYS_WHY = regex(r"(?:err|error)?_?(?:message|msg)|detail|reason|errors?")
_SUCCESS = regex(r"(?i)ok|success|succeeded|true")
_COMPLAINT = regex(r"(?i)\b(?:error|denied|unauthori[sz]ed|forbidden|invalid|expired|failed|(?:log|sign)[ -]?in)\b")
_NAMESPACE = regex(r".*[:}]")  # of an XML element
_PARTS_OF_A_LINK = regex(r"[/?&=#;]")
_HOLD_DATA = frozenset(("ul", "ol", "dl", "table", "select"))  # what is in these elements comes and goes with the data
# The share of the recorded shape that must be left. A page with another title is likelier to be another page.
_ENOUGH, _ENOUGH_UNDER_ANOTHER_TITLE = 0.5, 0.8


def other_kind(recorded: Event, live: Event, *, bodies_differ: bool = True) -> str:
    """Takes two answers that are both successes, redirects or errors. Says how their kinds differ, if they do."""
    if isinstance(recorded, Response) and isinstance(live, Response):
        if _class_of_error(recorded.status) != _class_of_error(live.status):
            return f"status {recorded.status} became {live.status}"
        if 300 <= recorded.status < 400 and not _lead_to_one_place(
            recorded.header("location"), live.header("location")
        ):
            old, new = (shortened(each.header("location"), _QUOTED) for each in (recorded, live))
            return f"a redirect to {old} became one to {new}"
        if recorded.status >= 300 or live.status == 304:
            return ""
    if not bodies_differ or is_error(recorded) or not recorded.body or live.digest:
        return ""
    if change := next(_changed_outcomes(recorded.document.tree, live.document.tree, recorded.document, 0), ""):
        return change
    if isinstance(recorded, Response) and not _are_alike(recorded.document, live.document):
        return f"the answer has another shape ({shortened(quote(live), _QUOTED) or 'it is empty'})"
    return ""


def _class_of_error(status: int) -> str:
    if status in (401, 403):
        return "not allowed"
    return f"{status // 100}xx" if status >= 400 else ""


def _lead_to_one_place(recorded: str, live: str) -> bool:
    """Says yes for `/orders/7` and `/orders/44`, and no for `/orders/7` and `/login`. The hosts do not count."""
    ours, theirs = (_PARTS_OF_A_LINK.split(_without_origin(link)) for link in (recorded, live))
    if len(ours) != len(theirs):
        return False
    return all(old == new or (_may_vary(old) and _may_vary(new)) for old, new in zip(ours, theirs, strict=True))


def _without_origin(link: str) -> str:
    return "/" + link.partition("://")[2].partition("/")[2] if link.startswith(("http://", "https://")) else link


def _may_vary(part: str) -> bool:
    """Says whether a part of a link is more than a word: it holds a number, an id, a secret or another link."""
    return any(char.isdigit() for char in part) or MARK in part or looks_random(unquote(part))


def _changed_outcomes(old: Tree, new: Tree, document: Document, depth: int, in_list: bool = False) -> Iterator[str]:
    """Yields changes such as `success: true became false`. In the item of a list, such a key is only data."""
    if old == new or depth > MAX_DEPTH:
        return
    if isinstance(old, str) and isinstance(new, str) and old.startswith("{"):
        old, new, in_list = document.nested(old).tree, document.nested(new).tree, False
    if isinstance(old, dict) and isinstance(new, dict):
        for key in dict.fromkeys([*old, *new]):
            if not in_list and _outcome_differs(key, old, new):
                yield f"{key}: {literal(old.get(key))[:_QUOTED]} became {shortened(literal(new.get(key)), _QUOTED)}"
            yield from _changed_outcomes(old.get(key), new.get(key), document, depth + 1, in_list)
    elif type(old) is list and type(new) is list and old and new:
        yield from _changed_outcomes(old[0], new[0], document, depth + 1, in_list=True)


def _outcome_differs(key: str, old: dict[str, Tree], new: dict[str, Tree]) -> bool:
    """Says whether a key tells how the request went, and tells another thing in the two objects."""
    name, before, after = words_of(_NAMESPACE.sub("", key)), old.get(key), new.get(key)
    if _SAYS_WHETHER.fullmatch(name):
        is_count = isinstance(before, bytes) and isinstance(after, bytes) and name.endswith("s")
        return _is_set(before) != _is_set(after) and not is_count
    if not _SAYS_HOW.fullmatch(name) or before == after or isinstance(before, dict | list):
        return False
    if _SUCCESS.fullmatch(literal(before).strip('"')):
        return not _SUCCESS.fullmatch(literal(after).strip('"'))
    # A code such as 40103 may be data too, unless the words beside it have changed with it.
    return any(
        _SAYS_WHY.fullmatch(words_of(other)) and isinstance(new[other], str) and old.get(other) != new[other]
        for other in new
    )


def _is_set(value: Tree) -> bool:
    return bool(value) and value not in (b"0", "0", "false")


def _are_alike(recorded: Document, live: Document) -> bool:
    old, new = recorded.tree, live.tree
    if recorded.format == PLAIN_TEXT == live.format:
        return len(new) > _QUOTED or not _COMPLAINT.search(new) or bool(_COMPLAINT.search(old))
    if JSON_LINES.name in (recorded.format, live.format) and not isinstance(new, Page):
        return True  # a list of that form may have any number of lines, and one line reads as JSON
    if recorded.format != live.format:
        return recorded.format == PLAIN_TEXT and not isinstance(new, Page)
    if isinstance(old, Page):
        return _pages_are_alike(old, new)
    return _share_left(old, new, 0) >= _ENOUGH


def _share_left(old: Tree, new: Tree, depth: int) -> float:
    """Returns how much of a recorded tree's shape the live one has, from 0 to 1. Each key of an object counts alike."""
    if not isinstance(old, dict | list) or not old or depth > MAX_DEPTH:
        return 1.0
    if isinstance(old, list):
        if not isinstance(new, list):  # an empty list may be null, and one XML element stands without a list
            return 1.0 if new is None and depth else _share_left(old[0], new, depth + 1) * (depth > 0)
        return max((_share_left(old[0], item, depth + 1) for item in new[:20]), default=1.0)
    if not isinstance(new, dict):
        return _share_left(old, new[0], depth + 1) if isinstance(new, list) and new and depth else float(new == "")
    keys = [key for key in old if key != ORDER]
    keys = [key for key in keys if not key.startswith("@")] or keys  # an envelope's attributes are the same on an error
    by_key = sum(_share_left(old[key], new[key], depth + 1) for key in keys if key in new) / len(keys)
    if by_key < _ENOUGH and _keys_are_data(old, new):
        return _share_left([old[keys[0]]], [value for key, value in new.items() if key != ORDER], depth)
    return by_key


def _keys_are_data(old: dict[str, Tree], new: dict[str, Tree]) -> bool:
    """Says whether two objects are tables such as `{"ann": 3, "bob": 5}`: all their values have one type."""
    types = {type_of(value) for each in (old, new) for key, value in each.items() if key != ORDER}
    return len(types) == 1 and not any(_SAYS_WHY.fullmatch(words_of(key)) for key in new)


def _pages_are_alike(old: Page, new: Page) -> bool:
    """A page is another if only one of the two sends the user away or asks for a password, or their layouts part."""
    if _asks_for_a_password(new) != _asks_for_a_password(old) or _forwards(new) != _forwards(old):
        return False
    recorded, live = _layout_of(old), _layout_of(new)
    if _title_of(old) == _title_of(new):
        return len(recorded & live) >= _ENOUGH * len(recorded)
    return len(recorded & live) >= _ENOUGH_UNDER_ANOTHER_TITLE * max(len(recorded), len(live))


def _asks_for_a_password(page: Page) -> bool:
    return any(piece.tag == "input" and piece.attributes.get("type", "").lower() == "password" for piece in page)


def _forwards(page: Page) -> bool:
    return any(piece.tag == "meta" and piece.attributes.get("http-equiv", "").lower() == "refresh" for piece in page)


def _layout_of(page: Page) -> set[tuple[str | int, ...]]:
    """Returns the ways from the root of a page to its elements, without those in lists and tables."""
    return {piece.place for piece in page if piece.tag and _HOLD_DATA.isdisjoint(piece.place)}


def _title_of(page: Page) -> str:
    return next((piece.text for piece in page if not piece.tag and "title" in piece.place), "")
