"""One point at which the candidate differs."""

from typing import NamedTuple

from samewire.bodies.values import Tree
from samewire.model.places import Place
from samewire.model.results import Change
from samewire.rules import Rule


class Mismatch(NamedTuple):
    place: Place  # empty if it has none, as for a timeout
    change: Change
    old: Tree  # may be ABSENT
    new: Tree
    part: bool = False  # old and new are one part of what is at the place: a list item, a message, a passage of text
    rule: Rule | None = None  # the rule that was consulted
    item: str = ""  # the name of the list item that it is in
    cause: int = 0  # of a blocked step: the step at which the candidate did not give what it needs
