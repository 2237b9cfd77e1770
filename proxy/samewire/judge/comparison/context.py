"""What stays the same throughout the comparison of two events, and where in them a pair of values stands."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from samewire.bodies.document import Document
from samewire.bodies.pages import Page
from samewire.bodies.values import MAX_DEPTH, ORDER, Tree
from samewire.events import Event
from samewire.judge.carrying.bindings import Proposal
from samewire.judge.carrying.clock import ClockOffset
from samewire.judge.carrying.target import TargetState
from samewire.judge.explanation import Explanation, Reason
from samewire.judge.operation import Operation
from samewire.judge.values import Name, read_name, runs_in
from samewire.model.places import Place, general, name_of
from samewire.model.tags import tags_in
from samewire.rules import Rule

LOCATION: Place = ("header", "location")


@dataclass
class Context:
    operation: Operation
    target: TargetState
    old: Event
    new: Event
    offset: ClockOffset
    fingerprints: dict[tuple[int, bool], Hashable] = field(default_factory=dict)  # see `fingerprints.py`

    @property
    def exchange(self) -> int:
        return self.operation.request.exchange

    @cached_property
    def documents(self) -> tuple[Document, Document]:
        """The two bodies. A recorded one without a media type is read by that of the live one."""
        old, new = self.old.document, self.new.document
        if new.media_type and not old.media_type:
            old = Document(old.text, new.media_type)
        return old, new

    @cached_property
    def shared_runs(self) -> set[str]:
        """The runs of letters and digits that both bodies hold."""
        return set(runs_in(self.old.body)).intersection(runs_in(self.new.body))

    @cached_property
    def secrets_sent(self) -> list[str]:
        """The ids of the secrets that the request carried."""
        return [tag.id for tag in tags_in(self.operation.request.text())]

    def rule_at(self, place: Place) -> Rule | None:
        return self.operation.scope.at(place, lambda: self._plain_trees)

    @cached_property
    def _plain_trees(self) -> list[Tree]:
        """Only a JSONPath with a filter needs these."""
        return [plain_tree(document.tree, document, 0) for document in self.documents]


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
        return self.carried or (self.context.operation.may_create and (self.name.id or self.key_place == LOCATION))

    def is_used_later(self, recorded: str) -> bool:
        return self.context.target.usage.used_after(recorded, self.context.exchange + 1)

    def is_cursor(self, recorded: str) -> bool:
        """Says whether a value is a cursor: it is named so, and a request uses it, or used the one before it here."""
        if not self.name.cursor:
            return False
        key = self.context.operation.label, general(self.place) + self.parameters
        if self.is_used_later(recorded):
            self.bindings.cursor_places[key] = True
        return key in self.bindings.cursor_places

    def explain(self, reason: Reason | Rule, old: Tree, new: Tree, *, guess: bool = False) -> bool:
        """Notes why two values are no difference. Returns True, for the caller to return."""
        self.bindings.explanations.append(Explanation(reason, self.place, old, new, guess))
        return True


def plain_tree(tree: Tree, document: Document, depth: int) -> Any:
    """Returns a tree as the JSONPath library wants it, with nested layers opened."""
    if isinstance(tree, str) and 0 < depth <= MAX_DEPTH:
        inner = document.nested(tree).tree
        return tree if isinstance(inner, str | Page) else plain_tree(inner, document, depth + 1)
    if isinstance(tree, bytes):
        is_integer = len(tree) < 4000 and tree.lstrip(b"-").isdigit()  # Python refuses to read a longer one
        return int(tree) if is_integer else float(tree)
    if isinstance(tree, dict):
        return {key: plain_tree(value, document, depth + 1) for key, value in tree.items() if key != ORDER}
    if isinstance(tree, list) and not isinstance(tree, Page):
        return [plain_tree(item, document, depth + 1) for item in tree]
    return tree
