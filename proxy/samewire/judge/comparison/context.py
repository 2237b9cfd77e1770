"""What all modules of the comparison share: the two events, the position of two values in them, and a mismatch."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from samewire.bodies.document import PLAIN_TEXT, Document
from samewire.bodies.frames import FRAMED_JSON
from samewire.bodies.values import Tree
from samewire.events import Event
from samewire.events.texts import CONTENT, root
from samewire.judge.carrying.bindings import Proposal
from samewire.judge.carrying.clock import ClockOffset
from samewire.judge.carrying.target import TargetState
from samewire.judge.explanation import Explanation, Reason
from samewire.judge.operation import Operation
from samewire.judge.places import plain_tree
from samewire.judge.values import ID_OR_TAG, Name, binding_key, read_name, runs_in
from samewire.model.lazy import regex
from samewire.model.places import PAGE, Place, general, name_of
from samewire.model.results import Change
from samewire.model.tags import OPENING, TAG, tags_in
from samewire.protocols.codecs import is_binary
from samewire.rules import Rule

LOCATION: Place = ("header", "location")
_UP_TO_A_VALUE = regex(rf"[^A-Za-z]{{1,12}}(?:CDATA\[)?(?:{OPENING})?\Z")  # from the end of its name


class Sighting(NamedTuple):
    """A mismatch in the words of a rule that accepts it."""

    label: str
    selector: str
    verb: str
    step: int  # 0 if it may come at any step
    item: tuple[int, ...]
    nth: int  # it is the first, the second and so on with this verb in its step and item
    may_repeat: bool  # its step and item do not single it out, as for a message or an added item


class Mismatch(NamedTuple):
    """One point at which the candidate differs."""

    place: Place  # empty if it has none, as for a timeout
    change: Change
    old: Tree  # may be ABSENT
    new: Tree
    part: bool = False  # old and new are one part of what is at the place: a list item, a message, a passage of text
    rule: Rule | None = None  # the rule that was consulted
    item: str = ""  # the name of the list item that it is in
    position: tuple[int, ...] = ()  # in a page or a text: which of the recorded pieces or lines it is at
    order: str = ""  # of a new order: the recorded items as they now stand, such as `2 0-1`
    cause: int = 0  # of a blocked step: the step at which the candidate did not give what it needs
    lone: bool = False  # it is a write to a row that only one side made at this step
    parts: tuple["Mismatch", ...] = ()  # of a changed asset: what differs within it
    note: str = ""  # a few words in place of the text of an asset, which has changed or is gone
    # The ledger adds these. The first accepts just these two values, and the second a key with any value.
    sightings: tuple[Sighting, ...] = ()
    within: dict[str, Tree] | None = None  # of a new key: the members of its object that are not new


@dataclass
class Context:
    """What stays the same throughout the comparison of two events."""

    operation: Operation
    target: TargetState
    old: Event
    new: Event
    offset: ClockOffset
    fingerprints: dict[tuple[int, bool], tuple[Tree, Hashable]] = field(default_factory=dict)  # see `fingerprints.py`

    @property
    def exchange(self) -> int:
        return self.operation.request.exchange

    @cached_property
    def documents(self) -> tuple[Document, Document]:
        """The two bodies. The recorded one is read by the live media type if its own is missing, or hid its format."""
        old, new = self.old.document, self.new.document
        if new.media_type and not old.media_type:
            old = Document(old.text, new.media_type)
        elif new.media_type != old.media_type and new.format not in (old.format, PLAIN_TEXT):  # as for XML sent as HTML
            old = again if (again := Document(old.text, new.media_type)).format == new.format else old
        return old, new

    @cached_property
    def shared_runs(self) -> set[str]:
        """The runs of letters and digits that both bodies hold."""
        return set(runs_in(self.old.body)).intersection(runs_in(self.new.body))

    @cached_property
    def secrets_sent(self) -> list[str]:
        """The ids of the secrets that the request carried."""
        return [tag.id for tag in tags_in(self.operation.request.text())]

    @cached_property
    def states_sent(self) -> tuple[str, ...]:
        """The names under which the request's body sent back a fresh value that is no id, such as `checksum`."""
        names = set()
        for each in root(self.operation.request, CONTENT).walk():
            key = binding_key(each.value) if ID_OR_TAG.fullmatch(each.value) else each.value
            if self.target.bindings.ids.live.get(key) not in (None, key) and not read_name(each.name).id:
                names.add(each.name)
        return tuple(name for name in names if len(name) > 3)

    def rule_at(self, place: Place) -> Rule | None:
        return self.operation.scope.at(place, lambda: self._plain_trees)

    @cached_property
    def _plain_trees(self) -> list[Tree]:
        """Only a JSONPath with a filter needs these."""
        return [plain_tree(document.tree, document) for document in self.documents]


class Position(NamedTuple):
    """Where two strings or numbers stand, with the proposal that their comparison adds to."""

    context: Context
    bindings: Proposal
    place: Place
    parameters: tuple[str, ...] = ()  # if they are inside a link at that place: the query parameters that lead to them
    carried: bool = False  # a rule, or the kind of place, says that they are ids

    @property
    def key_place(self) -> Place:
        """The place whose last key names the values."""
        if self.parameters:
            return "query", self.parameters[-1]
        return self.place[:-1] if self.place[-1] == "#text" else self.place

    @property
    def name(self) -> Name:
        return read_name(name_of(self.key_place))

    @property
    def may_be_new_id(self) -> bool:
        """Whether this is where an answer gives the id of something that its request made."""
        if self.carried or self.place[-1] == "@nonce":  # each page has its own
            return True
        operation = self.context.operation
        is_websocket = operation.request.header("upgrade").lower() == "websocket"  # a GET, but it opens a session
        old = self.context.old
        is_polled_message = old.body[:1].isdigit() and old.document.format == FRAMED_JSON.name  # as `40{"sid": ...}`
        return (operation.may_create or is_websocket or is_polled_message) and (
            self.name.id or self.key_place == LOCATION
        )

    @property
    def is_unnamed(self) -> bool:
        """Whether this is in a binary message whose fields have only numbers, so that no name says what a value is."""
        keys = [key for key in self.place if isinstance(key, str)][-2:]  # a fixed-width number is one level down
        return any(map(str.isdigit, keys)) and any(map(is_binary, (self.context.operation.request, self.context.old)))

    @property
    def may_be_stored(self) -> bool:
        """Whether this is data that a read shows, such as a setting. A client may well use that, though it is old."""
        if PAGE in self.place or self.parameters or self.place[0] != "body" or self.context.old.kind == "message":
            return False
        return not (self.context.operation.may_create or self.name.id or self.is_unnamed)

    def may_be_fresh(self, recorded: str) -> bool:
        return self.may_be_new_id or self.is_used_later(recorded) or self.is_latest_state(recorded)

    def is_latest_state(self, recorded: str) -> bool:
        """Says whether a value replaces one that the request sent back, as a view state does: it follows that name."""
        names, body = self.context.states_sent, self.context.old.body
        start = body.find(recorded) if names else 0
        before = _UP_TO_A_VALUE.sub("", TAG.sub("", body[max(start - 300, 0) : max(start, 0)]))
        return before.endswith(names)

    def is_used_later(self, recorded: str) -> bool:
        return self.context.target.usage.used_after(recorded, self.context.exchange + 1, self.context.old.time)

    def is_cursor(self, recorded: str) -> bool:
        """Says whether a value is a cursor: it is named so, and a request uses it, or used the one before it here."""
        if not self.name.cursor:
            return False
        key = self.context.operation.label, general(self.place) + self.parameters
        if self.is_used_later(recorded):
            self.bindings.ids.cursor_places[key] = True
        return key in self.bindings.ids.cursor_places

    def explain(self, reason: Reason | Rule, old: Tree, new: Tree, *, guess: bool = False) -> bool:
        """Notes why two values are no difference. Returns True, for the caller to return."""
        self.bindings.explanations.append(Explanation(reason, self.place, old, new, guess))
        return True
