"""Joins the pieces of a streamed text, such as a model's tokens, so that it does not matter where they were cut.

The first piece gets the whole text. A later one is left out, unless it says something new, such as a finish reason.
"""

from samewire.bodies.values import FieldSpan
from samewire.events import Event
from samewire.model.lazy import regex
from samewire.model.places import Place, name_of

_TEXT = regex(r"text|content|delta|chunk|arguments|partial_json|response|thinking|reasoning(?:_content)?|completion")
_SAYS_PIECE = regex(r'(?:delta|\wDelta|chunk|^token|finish_?[rR]eason)"|"done"\s*:\s*false')
_MAY_HOLD_TEXT = regex(rf'"(?:{_TEXT.pattern}|seq\w*)"\s*:')
_CUT_AT_A_SPACE = regex(r"\A \S|\S \Z")
_NEW_IN_EACH = regex(r"created(?:_at)?|timestamp|(?P<pad>obfuscation)|(?P<count>seq(?:uence)?(?:_number)?)")


class Piece:
    """A message, split into its texts and the rest. Texts stay escaped, so that two halves of an escape join too."""

    def __init__(self, event: Event, *, is_answer: bool) -> None:
        body, self.event, self.is_answer = event.body, event, is_answer
        self.spans: list[FieldSpan] = []
        if '":' not in body and not event.digest:
            self.spans = [FieldSpan(("text",), 0, len(body), "json")]
        elif _MAY_HOLD_TEXT.search(body) and not is_answer:
            self.spans = [each for each in event.document.fields or () if not each.key]
        texts = [each for each in self.spans if each.codec == "json" and _TEXT.fullmatch(name_of(each.place))]
        self.texts = {each.place: body[each.start : each.end] for each in texts}
        self.kind = event.header("type"), *self.texts
        free = {each.place for each in self.spans if _NEW_IN_EACH.fullmatch(name_of(each.place))} | self.texts.keys()
        self.values = {each.place: body[each.start : each.end] for each in self.spans if each.place not in free}
        self.rest = f'{event.header("type")}" {self._with(dict.fromkeys(free, ""))} {list(dict(event.headers))}'

    def _with(self, values: dict[Place, str]) -> str:
        body = self.event.body
        for place, start, end, *_ in reversed(self.spans):
            if place in values:
                body = body[:start] + values[place] + body[end:]
        return body

    def continues(self, earlier: "Piece") -> bool:
        return self.kind == earlier.kind and all(earlier.values.get(at, it) == it for at, it in self.values.items())

    def joined(self, left_out: int) -> Event:
        """Returns the message with its present texts. A number that counts messages skips those left out."""
        values = dict(self.texts)
        for place, start, end, *_ in self.spans:
            if (found := _NEW_IN_EACH.fullmatch(name_of(place))) and found.lastgroup:
                values[place] = _lowered(self.event.body[start:end], left_out) if found["count"] else ""
        headers = tuple((name, _lowered(it, left_out) if name == "id" else it) for name, it in self.event.headers)
        return self.event.replace(body=self._with(values), headers=headers)


def _lowered(number: str, by: int) -> str:
    return str(int(number) - by) if by and number.isdecimal() and len(number) < 10 else number


class Joiner:
    """Joins one side of a stream. Both sides share `kinds`, the kinds of message that are known to be pieces."""

    def __init__(self, kinds: set[tuple[object, ...]]) -> None:
        self.run: list[tuple[Piece, int]] = []  # the pieces of the open text, with how many were left out before each
        self.length = 0  # of that text
        self._kinds, self._left_out = kinds, 0
        self._spaced: set[tuple[object, ...]] = set()

    def learn_from(self, piece: Piece) -> bool:
        """Notes pieces by their name, or by a second cut at a space. Returns True if earlier ones have been missed."""
        if piece.texts and _SAYS_PIECE.search(piece.rest):
            self._kinds.add(piece.kind)
        if piece.kind in self._kinds or not any(map(_CUT_AT_A_SPACE.search, piece.texts.values())):
            return False
        (self._kinds if piece.kind in self._spaced else self._spaced).add(piece.kind)
        return piece.kind in self._kinds

    def add(self, piece: Piece) -> list[Event]:
        """Takes a message, and returns those that are whole by now."""
        whole = [] if self.run and piece.continues(self.run[-1][0]) else self.flush()
        if piece.kind not in self._kinds:
            return [*whole, piece.joined(self._left_out) if self._left_out and not piece.is_answer else piece.event]
        for place, text in piece.texts.items():
            self.length += len(text)
            if self.run:
                self.run[0][0].texts[place] += text
                piece.texts[place] = ""
        if self.run and piece.rest == self.run[-1][0].rest:
            self._left_out += 1
        else:
            self.run.append((piece, self._left_out))
        return whole

    def flush(self) -> list[Event]:
        whole = [piece.joined(left_out) for piece, left_out in self.run]
        self.run, self.length = [], 0
        return whole
