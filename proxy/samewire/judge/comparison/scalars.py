"""Says whether two strings or numbers mean the same, and proposes the bindings under which they do.

A text is split at its tags, ids, times and queries. Each of those goes to the module for its sort. The text between
them must be equal, but for the ids in it that are bound.
"""

from samewire.bodies import forms
from samewire.bodies.values import Tree
from samewire.judge.carrying.bindings import SHORTEST_SEARCHED, Proposal
from samewire.judge.comparison import ids, releases, secrets, times, validators, words
from samewire.judge.comparison.context import Position
from samewire.judge.explanation import Reason
from samewire.judge.values import ID_OR_TAG, binding_key
from samewire.model import tags
from samewire.model.lazy import regex
from samewire.model.shapes import ID, ID_PATTERN, UUID, are_generated_ids, is_still_an_id, looks_random
from samewire.model.times import TIME_PATTERN, parse_epoch, parse_time
from samewire.rules import Rule

_TOKENS = regex(rf"({tags.PATTERN}|{ID_PATTERN}|{TIME_PATTERN}|{words.QUERY})")
_LINK_OR_PROSE = regex(r"[/\s]")
_SECONDS_AGO = regex(r"(?<![\w.,-])[1-5]?[0-9]\s?(?:s|secs?|seconds?) ago")  # it says only how quick the replay was
_MAX_QUERIES = 8  # one within the other


def are_same(here: Position, old: str, new: str, *, number: bool = False) -> bool:
    """Says whether a live value means the same as a recorded one. `number`: both are JSON numbers, as written."""
    context = here.context
    if context.exchange in context.target.around_edits and times.is_stale(here, old, new):
        return False
    if ID.fullmatch(old) and binding_key(old) not in context.target.bindings.ids.live:
        here.bindings.new_ids.append((here.place, old == new))
    rule = context.operation.scope.carry_at(here.place, request=False) if context.target.kinds else None
    if rule is None:
        return _same_value(here, old, new, number)
    if not _same_under_carry(here, old, new, rule):
        return False
    if old != new or context.target.usage.used_after(old, context.exchange):
        here.explain(rule, old, new)
    return True


def are_literally_equal(old: str, new: str) -> bool:
    """Compares two texts under the rule `exact`. Two tags are equal if they stand for the same secret."""

    def without_notes(text: str) -> str:
        return tags.TAG.sub(lambda found: f"<{binding_key(found[0])} {tags.parse_tag(found[0]).piece}>", text)

    return old == new or without_notes(old) == without_notes(new)


def bind_forgiven(bindings: Proposal, old: Tree, new: Tree) -> None:
    """Binds two UUIDs or tags whose difference a rule forgave, so that later requests still get the candidate's."""
    if not (isinstance(old, str) and isinstance(new, str) and ID_OR_TAG.fullmatch(old) and ID_OR_TAG.fullmatch(new)):
        return
    if old.startswith("<") == new.startswith("<") and binding_key(old) not in bindings.ids.live:
        bindings.ids.live[binding_key(old)] = binding_key(new)


def _same_value(here: Position, old: str, new: str, number: bool = False) -> bool:
    """Compares two whole values as the first sort that fits them: small ids, ETags, UUIDs, secrets, times or text."""
    live = ids.live_small_id(here, old, number)
    if live is not None:
        return live == new and (old == new or here.explain(Reason.ID, old, new))
    if here.name.etag:
        return validators.same_etag(here, old, new)
    if here.place == ("header", "last-modified") and parse_time(old):
        return validators.same_date(here, old, new)
    if UUID.fullmatch(old) and UUID.fullmatch(new):
        return ids.are_same_uuid(here, old, new)
    if tags.TAG.fullmatch(old) and tags.TAG.fullmatch(new):
        return secrets.are_same(here, old, new)
    if old != new and (parse_time(old) or (here.name.time and parse_epoch(old))):
        return times.are_same(here, old, new)
    if old in here.bindings.ids.live:
        return ids.bind(here, old, new)
    if old == new and here.bindings.searched.values and "." in new and releases.names_a_former_asset(here, new):
        return False
    return _same_text(here, old, new) or _same_if_fresh(here, old, new)


def _same_if_fresh(here: Position, old: str, new: str) -> bool:
    """Binds two values that differ, or else the ids and the names of assets within them."""
    ours, theirs = words.text_in_base64(old), words.text_in_base64(new)
    if ours and theirs and ours != theirs and not here.is_cursor(old):  # as `Order:aK3x9Zq1` and `Order:Pm7vT2c8`
        inside = here._replace(carried=here.may_be_fresh(old))
        return _same_but_for_new_ids(inside, ours, theirs) and ids.bind_fresh(here, old, new)
    if ids.bind_if_generated(here, old, new):
        return True
    ours, theirs = releases.without_renamed(here, here.context.target.origins.live(old), new)
    return (words.bind_within(here, ours, theirs) or theirs != new) and _same_text(here, ours, theirs)


def _same_but_for_new_ids(here: Position, old: str, new: str) -> bool:
    words.bind_within(here, old, new)
    return _same_text(here, old, new)


def _same_under_carry(here: Position, old: str, new: str, rule: Rule) -> bool:
    """Binds two values that a `carry` rule selects. Each is an id, or a text such as a link with ids in it."""
    here = here._replace(carried=True)
    if ID_OR_TAG.search(old):
        return _same_but_for_new_ids(here, old, new)
    if _LINK_OR_PROSE.search(old):
        recorded = here.context.target.origins.live(old)
        if ids.differ_only_in_numbers(recorded, new):
            return ids.bind_numbers(here, recorded, new, rule)
        return _same_but_for_new_ids(here, old, new)
    if old.isdigit() != new.isdigit() and not are_generated_ids(old, new):  # hex can be all digits by chance
        return False
    if not old or (new == "0" and old != "0") or not is_still_an_id(old, new):  # 0 is the id of what was never saved
        return old == new
    kind = here.context.target.kinds.under_rule(rule, here.place, here.context.operation.label)
    if not ids.bind_small_ids(here, kind, old, new):
        return False
    if len(old) < SHORTEST_SEARCHED or (old.isdigit() and not looks_random(old)):
        return True
    here.bindings.searched.add(old)  # an id such as ORD-17 is one wherever it stands
    return here.bindings.ids.pair(old, new)


def _same_text(here: Position, recorded: str, live: str) -> bool:
    """Compares two texts token by token. It goes on after a difference, to bind the ids that follow."""
    origins = here.context.target.origins
    old, new = (recorded, live) if recorded == live else (origins.live(recorded), origins.live(live))
    if recorded != live and origins.same_host(old, new):
        return here.explain(Reason.ADDRESS, recorded, live)
    ours, theirs = _TOKENS.split(old), _TOKENS.split(new)
    if len(ours) != len(theirs):
        ours, theirs = ID_OR_TAG.findall(old), ID_OR_TAG.findall(new)
        if len(ours) == len(theirs):
            for pair in zip(ours, theirs, strict=True):
                _same_token(here, *pair)
        return False
    tokens = [_same_token(here, a, b) for a, b in zip(ours[1::2], theirs[1::2], strict=True)]
    if not all(tokens) or not all(_same_literal(here, a, b) for a, b in zip(ours[::2], theirs[::2], strict=True)):
        return False
    return old == recorded or here.explain(Reason.ADDRESS, recorded, live)


def _same_token(here: Position, old: str, new: str) -> bool:
    """Compares two matches of `_TOKENS`: tags, queries, UUIDs or times."""
    if old[0] == "<" or new[0] == "<":
        return old[0] == new[0] and secrets.are_same(here, old, new)
    if old[0] == "?":
        return new[0] == "?" and _same_query(here, old[1:], new[1:])
    if ID.fullmatch(old):
        return len(old) == len(new) and bool(ID.fullmatch(new)) and ids.are_same_uuid(here, old, new)
    return old == new or times.are_same(here, old, new)


def _same_query(here: Position, old: str, new: str) -> bool:
    ours, theirs = forms.pairs(old), forms.pairs(new)
    if len(here.parameters) == _MAX_QUERIES or len(ours) != len(theirs):
        return old == new
    if any(times.with_live_epochs(here, a, b) != b for (a, _), (b, _) in zip(ours, theirs, strict=True) if a != b):
        return False  # only a name that is a time may be another, as in `?id=7&1800000000`
    same = True
    for (name, a), (_, b) in zip(ours, theirs, strict=True):
        same &= _same_value(here._replace(parameters=(*here.parameters, name), carried=False), a or "", b or "")
    return same


def _same_literal(here: Position, old: str, new: str) -> bool:
    """Compares the text between two tokens, which may hold ids that are bound."""
    if old != new:
        old = times.with_live_epochs(here, old, new)
        if " ago" in old and _SECONDS_AGO.split(old) == _SECONDS_AGO.split(new):
            return here.explain(Reason.TIME, old, new)
    if old != new and ids.differ_only_in_bound_ids(here, old, new):
        return here.explain(Reason.ID, old, new)
    expected = here.context.target.kinds.with_live_ids(here.bindings.ids, old)
    if expected == new:
        return old == new or here.explain(Reason.ID, old, new)
    return here.bindings.with_live_values(expected) == new and here.explain(Reason.ID, old, new)
