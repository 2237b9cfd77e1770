"""Compares two whole events: the head, the body, and of a call its query."""

from typing import NamedTuple

from samewire.bodies import forms
from samewire.events import Event, Message, Request, Response
from samewire.events.contents import digest_of
from samewire.judge.carrying.bindings import Proposal
from samewire.judge.carrying.target import changed_runs
from samewire.judge.comparison.context import Context
from samewire.judge.comparison.delivery import compare_delivery, compare_well_formedness
from samewire.judge.comparison.heads import compare_heads
from samewire.judge.comparison.mismatch import Mismatch
from samewire.judge.comparison.trees import Comparer
from samewire.judge.values import ids_and_tags_in
from samewire.model.places import BODY, STREAM
from samewire.rules import Rule


class Comparison(NamedTuple):
    mismatches: list[Mismatch]
    proposal: Proposal
    events: tuple[Event, Event] | None = None  # the recorded and the live one, if two were compared


def compare_events(context: Context, *, unheeded: frozenset[str] = frozenset(), studied: bool = False) -> Comparison:
    """`unheeded` names headers that do not count here. If `studied`, the proposal lists every id that is new."""
    target = context.target
    proposal = target.bindings.propose()
    # An id that both sides hold is itself, so it cannot be a fresh value for another. If it is bound to another
    # already, it is wrong even where it is equal.
    recorded_ids = ids_and_tags_in(context.old)
    shared = sorted(recorded_ids & ids_and_tags_in(context.new)) if recorded_ids else []
    stale = [key for key in shared if not proposal.pair(key, key)]
    equal_may_matter = bool(stale) or (studied and bool(shared))
    found = _compare(context, proposal, unheeded, equal_may_matter or _body_holds_any(context, target.changed_runs))

    # A word may stand in a link before the place which says that it is an id, or stay as it was beside that place.
    learned = changed_runs(proposal)
    if learned and (found or _body_holds_any(context, learned)):
        found = _compare_again(context, proposal, unheeded)

    for run in _steady_runs(context):
        proposal.steady_runs[run] = True
    return Comparison(found, proposal, (context.old, context.new))


def _compare_again(context: Context, proposal: Proposal, unheeded: frozenset[str]) -> list[Mismatch]:
    """Compares with the words that the first comparison has bound. What that one guessed stays a guess."""
    guesses = [each for each in proposal.explanations if each.guess]
    proposal.explanations = []
    found = _compare(context, proposal, unheeded, equal_may_matter=True)
    guessed = {each.place for each in guesses}
    others = [each for each in proposal.explanations if each.place not in guessed or isinstance(each.reason, Rule)]
    proposal.explanations = guesses + others
    return found


def _body_holds_any(context: Context, runs: set[str]) -> bool:
    """Says whether both bodies may hold one of some words."""
    return bool(runs) and ("" in runs or not runs.isdisjoint(context.shared_runs))


def _steady_runs(context: Context) -> set[str]:
    """Returns the ids that requests use and that both bodies hold. They were there before, and never bind to others."""
    used = context.target.usage.random_runs
    return used & context.shared_runs if used else set()


def _compare(context: Context, proposal: Proposal, unheeded: frozenset[str], equal_may_matter: bool) -> list[Mismatch]:
    """Equal values are passed over, unless one of them may be stale, or may have to be bound by a rule."""
    old, new, target = context.old, context.new, context.target
    in_body = Comparer(context, proposal, visits_equal=equal_may_matter or target.kinds.may_be_in_body(old))
    in_head = Comparer(context, proposal, visits_equal=equal_may_matter or bool(target.kinds))
    found = _compare_bodies(in_body, old, new)  # first, since it is here that a name says what is an id
    if isinstance(old, Request) and isinstance(new, Request):
        found += in_head.values(("query",), _query_of(old), _query_of(new))
    return compare_heads(in_head, unheeded) + compare_delivery(in_head) + found


def _compare_bodies(comparer: Comparer, old: Event, new: Event) -> list[Mismatch]:
    if "body" in old.lacks:
        return []
    if old.digest or new.digest:
        digests = old.digest or digest_of(old), new.digest or digest_of(new)
        return [] if digests[0] == digests[1] else comparer.forgivable(BODY, *digests)
    if _streams(old) or _streams(new):
        return []
    found = comparer.bodies() or compare_well_formedness(comparer)
    if isinstance(old, Message) and isinstance(new, Message) and old.binary != new.binary:
        found += comparer.part(STREAM, "binary" if old.binary else "text", "binary" if new.binary else "text")
    return found


def _streams(event: Event) -> bool:
    return isinstance(event, Request | Response) and bool(event.stream)


def _query_of(call: Request) -> dict[str, object]:
    return {"(path)": call.path, **forms.tree(call.target.partition("?")[2])}
