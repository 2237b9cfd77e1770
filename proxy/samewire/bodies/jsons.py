"""JSON, and JSON Lines as a list."""

import json
import re
from collections.abc import Callable

from samewire.bodies.escapes import decode
from samewire.bodies.values import MAX_DEPTH, Field, Tree, gather
from samewire.model.places import Place

_TOKEN = re.compile(r'"((?:[^"\\]++|\\.)*+)"(\s*+:)?|(-?[0-9][0-9.eE+-]*+)|[\[\]{},]')


def _object(pairs: list[tuple[str, Tree]]) -> dict[str, Tree]:
    members = dict(pairs)
    return members if len(members) == len(pairs) else gather(pairs)


_DECODER = json.JSONDecoder(
    parse_int=str.encode, parse_float=str.encode, parse_constant=str.encode, object_pairs_hook=_object
)


_SKIPPER = json.JSONDecoder(parse_int=str)
_PASSES_DOWN_TO = 10  # an object that does not pass is read again for each list that it is in

Pass = Callable[[Place, str], bool]  # given the place of the list and the text of an item: may it be left out?


def tree(text: str) -> Tree:
    """Raises ValueError for what is not JSON, as every format does."""
    try:
        return _DECODER.decode(text.removeprefix("\ufeff"))
    except RecursionError:
        raise ValueError("nested too deep") from None


def fields(text: str, passes: Pass | None = None) -> list[Field]:
    """`passes` is asked about each object in a list. Large bodies are mostly those, and C can step over them."""
    tree(text)
    found = []
    place: list[str | int] = []
    owners = [-1]
    position = 0
    while token := _TOKEN.search(text, position):
        position = token.end()
        if token[2]:
            found.append(Field(tuple(place[:-1]), *token.span(1), "json", key=True))
            place[-1] = decode(token[1], "json") if "\\" in token[1] else token[1]
        elif token.lastindex:
            codec = "json" if token.lastindex == 1 else "bare"
            found.append(Field(tuple(place), *token.span(token.lastindex), codec, owners[-1]))
        elif token[0] == ",":
            if isinstance(place[-1], int):
                place[-1] += 1
        elif token[0] in "[{":
            if passes and token[0] == "{" and 0 < len(place) < _PASSES_DOWN_TO and isinstance(place[-1], int):
                end = _SKIPPER.raw_decode(text, token.start())[1]
                if passes(tuple(place[:-1]), text[token.start() : end]):
                    position = end
                    continue
            place.append(0 if token[0] == "[" else "")
            owners.append(token.start())
            if len(place) > MAX_DEPTH:
                raise ValueError("nested too deep")
        else:
            place.pop()
            owners.pop()
    return found


def _lines(text: str) -> list[re.Match[str]]:
    lines = list(re.finditer(r"[^\s\x1e][^\n]*", text))
    if len(lines) < 2 or any(line[0][0] not in "[{" for line in lines):
        raise ValueError("not JSON Lines")
    return lines


def lines_tree(text: str) -> Tree:
    return [tree(line[0]) for line in _lines(text)]


def lines_fields(text: str) -> list[Field]:
    return [Field((index,), *line.span()) for index, line in enumerate(_lines(text))]
