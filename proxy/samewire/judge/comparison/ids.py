"""Binds ids: UUIDs and ULIDs wherever they stand, and words where there is reason to take them for ids or cursors."""

from samewire.bodies.formats import formats_for
from samewire.bodies.forms import URL
from samewire.judge.comparison import unnamed
from samewire.judge.comparison.context import Site
from samewire.judge.explanation import Reason
from samewire.judge.values import are_generated_ids, identity, longest_run, runs_in
from samewire.model.lazy import regex
from samewire.model.places import PAGE
from samewire.model.shapes import is_plain_words, looks_random
from samewire.model.tags import MARK, TAG, parse_tag

_CURSOR_PLACES = (("event", "id"), ("query", "code"))  # where a stream resumes, and OAuth's code
_SMALL_NUMBER = regex(r"(?<!\d)\d{1,5}(?!\d)")


def bind(site: Site, old: str, new: str) -> bool:
    """Says whether two ids are bound to each other. They become so if both are new."""
    is_new = old not in site.bindings.live
    if not site.bindings.pair(old, new):
        return False
    if old == new:
        return True
    # That a write made the id, and that a later request then works with it, is more than looks.
    has_evidence = site.context.question.may_create and site.is_used_later(old)
    return site.explain(Reason.ID, old, new, guess=is_new and not has_evidence and not site.carried)


def are_same_identity(site: Site, old: str, new: str) -> bool:
    """Compares two UUIDs or two ULIDs. A client may tell upper case from lower."""
    changes_case = (old.islower() and new.isupper()) or (old.isupper() and new.islower())
    return bind(site, identity(old), identity(new)) and not changes_case


def bind_if_generated(site: Site, old: str, new: str, *, in_link: bool = False) -> bool:
    """Binds two different words, if they may be ids or cursors that the server drew anew."""
    usage = site.context.target.usage
    if MARK in old or usage.sent_by(old, site.context.exchange):
        return False
    if not _may_be_generated(site, old, new, in_link) or not _are_fresh(site, old, new) or not bind(site, old, new):
        return False
    site.bindings.look_for(old)
    return True


def _may_be_generated(site: Site, old: str, new: str, in_link: bool) -> bool:
    """A new id shows in the answer to a write. Anywhere else, a later request must use the word."""
    used = site.is_used_later(old)
    if TAG.fullmatch(new):  # one draw of a token fell on the other side of the rule for what is opaque
        return parse_tag(new).opaque and len(old) >= 16 and " " not in old and (site.may_be_new_id or used)
    if not in_link and (site.is_cursor(old) or (used and site.key_place in _CURSOR_PLACES)):
        return are_generated_ids(old, new) or _may_be_cursors(old, new)
    may_be_id = site.may_be_new_id or (used and _stands_like_an_id(site, in_link)) or unnamed.may_be_id(site, old)
    return may_be_id and are_generated_ids(old, new)


def _stands_like_an_id(site: Site, in_link: bool) -> bool:
    """Says whether a value is a segment of a link, is named like an id, or is that of a form's field."""
    return in_link or site.name.id or (PAGE in site.place and site.place[-2] == "input")


def _may_be_cursors(old: str, new: str) -> bool:
    """A cursor is no small number, word or link: binding those would hide a page that begins in the wrong place."""
    if URL in formats_for(old) or _SMALL_NUMBER.sub("0", old) == _SMALL_NUMBER.sub("0", new):
        return False
    if any(len(text) < 6 or " " in text or is_plain_words(text) for text in (old, new)):
        return False
    return not (old.isdigit() or new.isdigit()) or (looks_random(old) and looks_random(new))


def _are_fresh(site: Site, old: str, new: str) -> bool:
    """An id that both sides have shown was there before the replay, and so was one that a recorded request holds."""
    context = site.context
    if context.target.usage.used_after(new, 1) or longest_run(old) in site.bindings.steady_runs:
        return False
    shared = (word for word in (old, new) if context.shared_runs.issuperset(runs_in(word)))
    return not any(word in context.old.body and word in context.new.body for word in shared)
