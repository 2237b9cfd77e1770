"""The values that a client chose in a request, by their places, and edits to them.

A value in JSON is a tree. Any other is the text as it stands on the wire, with its escapes.
"""

from collections.abc import Iterator
from itertools import islice
from urllib.parse import unquote_plus

from samewire.bodies import forms, jsons, multipart
from samewire.bodies.values import ABSENT, Tree, literal
from samewire.events import Request
from samewire.model.places import AS, BODY, Place

_MAX_FIELDS = 200  # of one body
_MAX_DEPTH = 8


def has_json(request: Request) -> bool:
    return request.document.format == jsons.JSON.name


def parameters(request: Request) -> dict[Place, Tree]:
    """Returns the headers, the cookies, and the fields of the query and the body. Of a list, the first item counts."""
    found: dict[Place, Tree] = {("header", name.lower()): value for name, value in request.headers}
    found.pop(("header", "cookie"), None)
    found |= {("cookie", name): value for name, value in _pairs(";".join(request.header_values("cookie")), ";")}
    found |= {("query", name): value for name, value in _pairs(request.query, "&")}
    return found | dict(islice(_body_fields(request), _MAX_FIELDS))


def _body_fields(request: Request) -> Iterator[tuple[Place, Tree]]:
    body, document = request.body, request.document
    if has_json(request):
        yield from _members(document.tree, BODY)
    elif document.format == forms.FORM.name:
        yield from ((("body", name), value) for name, value in _pairs(body, "&"))
    elif document.format == multipart.MULTIPART.name:
        yield from (
            (("body", *each.place), body[each.start : each.end]) for each in document.fields or () if each.place
        )


def _members(tree: Tree, place: Place) -> Iterator[tuple[Place, Tree]]:
    if len(place) > _MAX_DEPTH or not isinstance(tree, dict | list):
        return
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree[:1]):
        if not str(key).startswith(AS):  # that only says how a value is packed
            yield (*place, key), value
            yield from _members(value, (*place, key))


def edited(request: Request, place: Place, value: Tree) -> Request:
    """Returns the request with another value at a place. `ABSENT` leaves it out, and a header or cookie may be new."""
    part, name = place[0], str(place[1])
    if part == "header":
        others = request.without_headers(name).headers
        return request.replace(headers=others if value is ABSENT else (*others, (name, value)))
    if part == "cookie":
        cookies = _with_pair(";".join(request.header_values("cookie")), "; ", name, value)
        return edited(request, ("header", "cookie"), cookies or ABSENT)
    if part == "query":
        query = _with_pair(request.query, "&", name, value)
        return request.replace(target=f"{request.path}?{query}" if query else request.path)
    if has_json(request):
        return request.replace(body=literal(_with_member(request.document.tree, place[1:], value)))
    if request.document.format == forms.FORM.name:
        return request.replace(body=_with_pair(request.body, "&", name, value))
    return request.replace(body=_with_part(request, name, value))


def _pairs(text: str, separator: str) -> list[tuple[str, str]]:
    parts = (each.strip().partition("=") for each in text.split(separator))
    return [(unquote_plus(name), value) for name, _, value in parts if name]


def _with_pair(text: str, separator: str, name: str, value: Tree) -> str:
    """Edits a list such as `a=1&b=2`. The other pairs stay as they are spelled."""
    pairs = [each.strip() for each in text.split(separator.strip()) if each.strip()]
    own = [each for each in pairs if unquote_plus(each.partition("=")[0]) == name]
    position = pairs.index(own[0]) if own else len(pairs)
    pairs = [each for each in pairs if each not in own]
    if value is not ABSENT:
        pairs.insert(position, f"{own[0].partition('=')[0] if own else name}={value}")
    return separator.join(pairs)


def _with_member(tree: Tree, keys: Place, value: Tree) -> Tree:
    copy, key = tree.copy(), keys[0]
    if keys[1:]:
        copy[key] = _with_member(tree[key], keys[1:], value)
    elif value is ABSENT:
        del copy[key]
    else:
        copy[key] = value
    return copy


def _with_part(request: Request, name: str, value: Tree) -> str:
    """Edits a multipart form, whose fields are the head and the content of each part in turn."""
    body, spans = request.body, request.document.fields or []
    index = next(index for index, span in enumerate(spans) if span.place == (name,))
    start, end = spans[index].start, spans[index].end
    if value is not ABSENT:
        return f"{body[:start]}{value}{body[end:]}"
    boundary = body.rfind("\n", 0, spans[index - 1].start - 1) + 1
    return body[:boundary] + body[end:].lstrip("\r\n")
