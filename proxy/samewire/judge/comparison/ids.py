"""Binds ids: UUIDs and ULIDs wherever they stand, and words where there is reason to take them for ids or cursors."""

from samewire.bodies.formats import formats_for
from samewire.bodies.forms import URL
from samewire.judge.comparison import unnamed
from samewire.judge.comparison.context import Position
from samewire.judge.explanation import Reason
from samewire.judge.values import are_generated_ids, binding_key, longest_run, runs_in
from samewire.model.lazy import regex
from samewire.model.places import PAGE
from samewire.model.shapes import is_plain_words, looks_random
from samewire.model.tags import MARK, TAG, parse_tag

_CURSOR_PLACES = (("event", "id"), ("query", "code"))  # where a stream resumes, and OAuth's code
_SMALL_NUMBER = regex(r"(?<!\d)\d{1,5}(?!\d)")


def bind(here: Position, old: str, new: str) -> bool:
    """Says whether two ids are bound to each other. They become so if both are new."""
    is_new = old not in here.bindings.live
    if not here.bindings.pair(old, new):
        return False
    if old == new:
        return True
    # That a write made the id, and that a later request then works with it, is more than looks.
    has_evidence = here.context.operation.may_create and here.is_used_later(old)
    return here.explain(Reason.ID, old, new, guess=is_new and not has_evidence and not here.carried)


def are_same_uuid(here: Position, old: str, new: str) -> bool:
    """Compares two UUIDs or two ULIDs. A client may tell upper case from lower."""
    changes_case = (old.islower() and new.isupper()) or (old.isupper() and new.islower())
    return bind(here, binding_key(old), binding_key(new)) and not changes_case


def bind_if_generated(here: Position, old: str, new: str, *, in_link: bool = False) -> bool:
    """Binds two different words, if they may be ids or cursors that the server drew anew."""
    usage = here.context.target.usage
    if MARK in old or usage.sent_by(old, here.context.exchange):
        return False
    if not _may_be_generated(here, old, new, in_link) or not _are_fresh(here, old, new) or not bind(here, old, new):
        return False
    here.bindings.look_for(old)
    return True


def _may_be_generated(here: Position, old: str, new: str, in_link: bool) -> bool:
    """A new id shows in the answer to a write. Anywhere else, a later request must use the word."""
    used = here.is_used_later(old)
    if TAG.fullmatch(new):  # one draw of a token fell on the other side of the rule for what is opaque
        return parse_tag(new).opaque and len(old) >= 16 and " " not in old and (here.may_be_new_id or used)
    if not in_link and (here.is_cursor(old) or (used and here.key_place in _CURSOR_PLACES)):
        return are_generated_ids(old, new) or _may_be_cursors(old, new)
    may_be_id = here.may_be_new_id or (used and _stands_like_an_id(here, in_link)) or unnamed.may_be_id(here, old)
    return may_be_id and are_generated_ids(old, new)


def _stands_like_an_id(here: Position, in_link: bool) -> bool:
    """Says whether a value is a segment of a link, is named like an id, or is that of a form's field."""
    return in_link or here.name.id or (PAGE in here.place and here.place[-2] == "input")


def _may_be_cursors(old: str, new: str) -> bool:
    """A cursor is no small number, word or link: binding those would hide a page that begins in the wrong place."""
    if URL in formats_for(old) or _SMALL_NUMBER.sub("0", old) == _SMALL_NUMBER.sub("0", new):
        return False
    if any(len(text) < 6 or " " in text or is_plain_words(text) for text in (old, new)):
        return False
    return not (old.isdigit() or new.isdigit()) or (looks_random(old) and looks_random(new))


def _are_fresh(here: Position, old: str, new: str) -> bool:
    """An id that both sides have shown was there before the replay, and so was one that a recorded request holds."""
    context = here.context
    if context.target.usage.used_after(new, 1) or longest_run(old) in here.bindings.steady_runs:
        return False
    shared = (word for word in (old, new) if context.shared_runs.issuperset(runs_in(word)))
    return not any(word in context.old.body and word in context.new.body for word in shared)
