"""Joins the pieces of a streamed text, such as a model's tokens, so that it does not matter where they were cut.

`{"delta": "Your an"}` and `{"delta": "vil"}` become `{"delta": "Your anvil"}`. A later piece that also says something
new, such as a finish reason, stays in the stream without its text.
"""

from samewire.bodies.values import FieldSpan
from samewire.events import Event
from samewire.events.texts import CONTENT, Splice, spliced
from samewire.model.lazy import regex
from samewire.model.places import Place, name_of
from samewire.model.tags import OPENING, PATTERN

CUT_TAG = regex(rf"{OPENING}[\w:-]+?:cut(\d{{1,4}})\b[\w:-]*>")  # so many characters of it stood in earlier pieces
_CHARACTER = regex(rf"(?s){PATTERN}|\\u.{{4}}|\\?.")
_TEXT_NAME = regex(
    r"text|token|content|answer|response|completion|chunk|\w*[dD]elta"
    r"|arguments|partial_json|thinking|reasoning(?:_content)?"
)
_WORTH_READING = regex(rf'"(?:{_TEXT_NAME.pattern}|seq\w*|index)"\s*:')
_BARE_TEXT = regex(r'(?s)(?P<prefix>\w:|)"(?P<quoted>(?:[^"\\]|\\.)*+)"|(?!.*":).*')  # `0:"Your"`, `"Your"` or `Your`
_SAYS_PIECE = regex(r'(?:delta|\wDelta|chunk|^token|finish_?[rR]eason)"|"done"\s*:\s*false')
_SAYS_FINISHED = regex(r'finish_?[rR]eason"\s*:\s*"|"done"\s*:\s*true')
_HEARTBEAT = regex(r'(?i)(?:\n\{\s*"(?:type|event)"\s*:\s*")?(?:ping|heartbeat|keep-?alive)(?:\n|"\s*\})')
_CUT_AT_A_SPACE = regex(r"\A \S|\S \Z")
_COUNTER_NAME = regex(r"seq(?:uence)?(?:_number)?")
_NEW_IN_EACH = regex(rf"created(?:_at)?|timestamp|obfuscation|{_COUNTER_NAME.pattern}")


class Piece:
    """A message, split into its texts and the rest. Texts stay escaped, so that two halves of an escape join too."""

    def __init__(self, event: Event, *, is_answer: bool) -> None:
        body, self.event, self.is_answer = event.body, event, is_answer
        self.spans: list[FieldSpan] = []
        if not event.digest and (bare := _BARE_TEXT.fullmatch(body)):
            self.spans = [FieldSpan((bare["prefix"] or "", "text"), *bare.span(bare.lastgroup or 0), "json")]
        elif _WORTH_READING.search(body) and not is_answer:
            self.spans = [each for each in event.document.fields or () if not each.key]
        fields = {each.place: body[each.start : each.end] for each in self.spans}
        strings = (each.place for each in self.spans if each.codec == "json")
        self.texts = {place: fields[place] for place in strings if _TEXT_NAME.fullmatch(name_of(place))}
        self.kind = event.header("type"), *self.texts  # its type, and the places of its texts
        free = {place for place in fields if _NEW_IN_EACH.fullmatch(name_of(place))} | self.texts.keys()
        self.values = {place: value for place, value in fields.items() if place not in free}
        counters = {place: fields[place] for place in free if _COUNTER_NAME.fullmatch(name_of(place))}
        counters["event", "id"] = event.header("id")
        self.numbers = {place: value for place, value in counters.items() if value.isdecimal() and len(value) < 10}
        self.indexes = tuple(value for place, value in self.values.items() if name_of(place) == "index")
        self.left_out = 0  # how many messages before it were left out of the stream
        self.rest = f'{event.header("type")}" {self._with(dict.fromkeys(free, "")).body} {list(dict(event.headers))}'

    def _with(self, values: dict[Place, str]) -> Event:
        spans = (each for each in self.spans if each.place in values)
        return spliced(self.event, (Splice(CONTENT, each.start, each.end, values[each.place]) for each in spans))

    def with_texts(self) -> Event:
        """Returns the message with its present texts, and nothing else changed."""
        return self._with(self.texts)

    def continues(self, earlier: "Piece") -> bool:
        """Says that two pieces are of one kind, and agree in each other field that both have."""
        shared = self.values.keys() & earlier.values.keys()
        return self.kind == earlier.kind and all(self.values[place] == earlier.values[place] for place in shared)

    def adds_only_text_to(self, earlier: "Piece") -> bool:
        """Says that a piece may be left out. One that repeats a number, or only the end of the text, may not."""
        if self.numbers and self.numbers == earlier.numbers:
            return False
        return self.rest == earlier.rest and (any(self.texts.values()) or not _SAYS_FINISHED.search(self.rest))

    def joined(self) -> Event:
        """Returns the message with its present texts. A number that counts messages skips those left out."""
        numbers = {place: str(int(number) - self.left_out) for place, number in self.numbers.items() if self.left_out}
        padding = {each.place: "" for each in self.spans if name_of(each.place) == "obfuscation"}
        headers = tuple((name, numbers.get(("event", name), value)) for name, value in self.event.headers)
        return self._with(self.texts | numbers | padding).replace(headers=headers)


def _appended(earlier: str, text: str) -> str:
    """A tag for a secret that was cut takes the place of its earlier part, which is in plain or is a tag too."""
    characters = _CHARACTER.findall(earlier) if (cut := CUT_TAG.match(text)) else [earlier]
    for _ in range(int(cut[1]) if cut else 0):
        if not characters or characters.pop().startswith(OPENING):
            break
    return "".join(characters) + text


def hide_cut_start(piece: Piece, earlier: list[Piece]) -> None:
    """If a piece begins with the tag of a secret that was cut, puts a `*` for each character that `_appended` drops."""
    for place, text in piece.texts.items():
        left = int(cut[1]) if (cut := CUT_TAG.match(text)) else 0
        for other in reversed(earlier):
            if not left:
                break
            if other.indexes == piece.indexes and place in other.texts:
                characters, stars = _CHARACTER.findall(other.texts[place]), ""
                while left and characters and not characters[-1].startswith(OPENING):
                    characters.pop()
                    stars, left = stars + "*", left - 1
                other.texts[place] = "".join(characters) + stars
                if characters:
                    break


class Joiner:
    """Joins one side of a stream. Both sides share `kinds`, the kinds of message that are known to be pieces."""

    def __init__(self, kinds: set[tuple[object, ...]]) -> None:
        # The pieces of each open text by its indexes, since choices and tool calls may take turns.
        self.open: dict[tuple[str, ...], list[Piece]] = {}
        self.kinds, self._left_out = kinds, 0
        self._first_cut: dict[tuple[object, ...], Event] = {}  # of each kind: the first message that is cut at a space

    @property
    def length(self) -> int:
        return sum(len(text) for pieces in self.open.values() for text in pieces[0].texts.values())

    def learn_from(self, piece: Piece) -> bool:
        """Notes pieces by their name, or by a second cut at a space. Says whether to read earlier messages again."""
        if piece.kind in self.kinds or not piece.texts:
            return False
        is_cut = any(map(_CUT_AT_A_SPACE.search, piece.texts.values()))
        is_second_cut = is_cut and self._first_cut.setdefault(piece.kind, piece.event) is not piece.event
        if is_second_cut or _SAYS_PIECE.search(piece.rest):
            self.kinds.add(piece.kind)
        return is_second_cut or self.kinds == {piece.kind}

    def add(self, piece: Piece) -> list[Event]:
        """Takes a message, and returns those that are whole by now. Among pieces, a heartbeat does not count."""
        if self.kinds and _HEARTBEAT.match(f"{piece.event.header('type')}\n{piece.event.body}"):
            return []
        earlier = self.open.get(piece.indexes)
        whole = [] if earlier and piece.continues(earlier[-1]) else self.flush(piece.indexes)
        piece.left_out = self._left_out
        if piece.kind not in self.kinds:
            return [*whole, piece.joined() if self._left_out and not piece.is_answer else piece.event]
        pieces = self.open.setdefault(piece.indexes, [])
        if pieces and piece.adds_only_text_to(pieces[-1]):
            self._left_out += 1
        else:
            pieces.append(piece)
        for place, text in piece.texts.items():  # all text moves to the first piece
            piece.texts[place] = ""
            pieces[0].texts[place] = _appended(pieces[0].texts[place], text)
        return whole

    def flush(self, indexes: tuple[str, ...] = ()) -> list[Event]:
        """Ends the open texts and returns their messages. Given `indexes`, those with other indexes stay open."""
        ended = [each for each in self.open if each[: len(indexes)] == indexes[: len(each)]]
        return [piece.joined() for each in ended for piece in self.open.pop(each)]
