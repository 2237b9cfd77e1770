"""Binds a recorded id to a live one.

A UUID or a ULID binds wherever it stands. An id with no pattern, such as `aK3x9Zq1`, needs a reason: its name, or a
later request that uses it. A small id, such as an order's 7, needs a `carry` rule.
"""

from samewire.bodies.formats import formats_for
from samewire.bodies.forms import URL
from samewire.bodies.values import Tree
from samewire.judge.carrying.bindings import small_id_key
from samewire.judge.carrying.kinds import kind_named_by
from samewire.judge.comparison.context import Position
from samewire.judge.explanation import Reason
from samewire.judge.values import ID_OR_TAG, binding_key, longest_run, runs_in
from samewire.model.lazy import regex
from samewire.model.places import PAGE, name_of
from samewire.model.randomness import has_become_a_pattern, has_degenerated, repeats_in
from samewire.model.shapes import ID, are_generated_ids, is_plain_words, is_still_an_id, looks_random
from samewire.model.tags import MARK, TAG, parse_tag
from samewire.model.times import parse_epoch
from samewire.rules import Rule

_CURSOR_PLACES = (("event", "id"), ("query", "code"))  # where a stream resumes, and OAuth's code
_SHORTEST_ELEMENT_ID = 4  # as in `:r1:`
_DRAWN_NAME = regex(r"(?i)(?:tok|token|nonce|sig|[cx]srf)\Z")
_LEADING_WORD = regex(r"[A-Za-z]{2,}+[_-]++")
_TRAILING_WORD = regex(r"[_-][A-Za-z]{2,}+\Z")
_CODES = regex(r"(?:(?:[A-Z]+\d+[A-Z]*|\d{1,14})\b ?){2}")  # in a page, a flight or an account may be stored data
_SMALL_NUMBER = regex(r"(?<!\d)\d{1,5}(?!\d)")
_STEM_AND_END = regex(r"(.*\.|.*[_-]|)(.*)")
_NUMBERS = regex(r"(\d+)")


def bind(here: Position, old: str, new: str) -> bool:
    """Says whether two ids are bound to each other. They become so if both are new."""
    is_new = old not in here.bindings.ids.live
    if is_new and (time := parse_epoch(old)) and abs(time.seconds - here.context.offset.now) < 60:
        return False  # it is the present time, which only the clock may move
    if not here.bindings.ids.pair(old, new):
        return False
    if old == new:
        return True
    # It is no guess if a write made the id, and a later request then works with it.
    has_evidence = here.context.operation.may_create and here.is_used_later(old)
    return here.explain(Reason.ID, old, new, guess=is_new and not has_evidence and not here.carried)


def bind_names(here: Position, old: str, new: str) -> bool:
    """Binds two names with a drawn end. An equal one is bound too, so that old runs can show that it never changes."""
    (our_stem, ours), (their_stem, theirs) = (_STEM_AND_END.findall(name)[0] for name in (old, new))
    is_drawn = looks_random(ours) if old == new else our_stem == their_stem and are_generated_ids(ours, theirs)
    return is_drawn and bind(here, old, new)


def are_same_uuid(here: Position, old: str, new: str) -> bool:
    """Binds two UUIDs or two ULIDs. One that changes its letter case differs, and so does one that is now all `f`."""
    repeats = old != new and binding_key(old) not in here.bindings.ids.live and repeats_in(new)
    if repeats and has_become_a_pattern(repeats_in(old), repeats, len(new)):
        return False
    changes_case = (old.islower() and new.isupper()) or (old.isupper() and new.islower())
    return bind(here, binding_key(old), binding_key(new)) and not changes_case


def bind_if_generated(here: Position, old: str, new: str) -> bool:
    """Binds two different values, such as `aK3x9Zq1` and `Pm7vT2c8`, if the server may have generated each anew.

    From then on the recorded one is looked for inside longer text too.
    """
    return MARK not in old and _may_be_generated(here, old, new) and bind_fresh(here, old, new)


def bind_fresh(here: Position, old: str, new: str) -> bool:
    """Binds two values that look generated, unless a client chose the recorded one or either is older than the run."""
    if here.context.target.usage.sent_by(old, here.context.exchange, here.context.old.time):
        return False
    is_shown = PAGE in here.place and not (here.context.operation.may_create or here.carried or here.parameters)
    if is_shown and _CODES.fullmatch(f"{old} {new}") and not here.name.id and f"/{old}" not in here.context.old.body:
        return False
    if not all(are_same_uuid(here, *pair) for pair in zip(ID.findall(old), ID.findall(new), strict=False)):
        return False  # as in `retry-UUID`, where the UUID is bound to another
    if _existed_before(here, old, new) or not bind(here, old, new):
        return False
    here.bindings.searched.add(old)
    if PAGE in here.place:  # a script may cut the id out of `cart-aK3x9Zq1`
        ours, theirs = random_parts(old, new)
        if ours != old and are_generated_ids(ours, theirs) and here.bindings.ids.pair(ours, theirs):
            here.bindings.searched.add(ours)
    return True


def bind_element(here: Position, old: Tree, new: Tree) -> None:
    """Binds the ids of two elements of a page that a rule lets differ, so that a `for` must name the live one."""
    rule = here.context.rule_at(here.place)
    if not (rule and isinstance(old, str) and isinstance(new, str)) or ID_OR_TAG.search(old + new):
        return
    is_ordinary = old.isdigit() or (is_plain_words(old) and not len(old) == len(new) >= 8)  # it may mean more
    if len(old) >= _SHORTEST_ELEMENT_ID and not is_ordinary and here.bindings.ids.pair(old, new):
        here.bindings.searched.add(old)
        here.explain(rule, old, new)  # the binding explains it from now on, but the rule is still needed


def random_parts(old: str, new: str) -> tuple[str, str]:
    """Cuts off the words that two values both begin or end with: `cart_aK3x9Zq1_row` becomes `aK3x9Zq1`."""
    while (word := _LEADING_WORD.match(old)) and new.startswith(word[0]):
        old, new = old[word.end() :], new[word.end() :]
    while (word := _TRAILING_WORD.search(old)) and new.endswith(word[0]):
        old, new = old.removesuffix(word[0]), new.removesuffix(word[0])
    return old, new


def _may_be_generated(here: Position, old: str, new: str) -> bool:
    """Says whether two values stand where an id or a cursor may stand, and look like two from one generator."""
    used = here.is_used_later(old)
    is_cursor = here.is_cursor(old) or (used and here.key_place in _CURSOR_PLACES)
    if used and _DRAWN_NAME.search(name_of(here.key_place)) and len(old) == len(new) >= 6 and (old + new).isalnum():
        return is_still_an_id(old, new)  # a short draw may be all digits, or read like a word
    if (is_cursor or here.may_be_new_id or (used and not here.may_be_stored)) and may_be_drawn(old, new):
        return True
    return MARK not in new and (is_cursor or here.is_latest_state(old)) and _may_be_cursors(old, new)


def may_be_drawn(old: str, new: str) -> bool:
    """Says that one generator could have drawn both values. By chance, the vault may hide only the live one."""
    if not TAG.fullmatch(new):
        return are_generated_ids(old, new)
    tag = parse_tag(new)
    return tag.opaque and not tag.repeats and len(old) >= 16 and " " not in old


def _may_be_cursors(old: str, new: str) -> bool:
    """Says whether two values may be opaque cursors, such as `b2Zmc2V0OjIw`.

    Links, words and small numbers may not: binding `page=2` to `page=3` would hide a page that begins wrongly.
    """
    if URL in formats_for(old) or _SMALL_NUMBER.sub("0", old) == _SMALL_NUMBER.sub("0", new):
        return False
    if has_degenerated(old, new) or any(len(text) < 6 or " " in text or is_plain_words(text) for text in (old, new)):
        return False
    return not (old.isdigit() or new.isdigit()) or (looks_random(old) and looks_random(new))


def _existed_before(here: Position, old: str, new: str) -> bool:
    """Says whether either id is older than the replay: both sides show it, or the live one is in a recorded request."""
    context = here.context
    if context.target.usage.used_after(new, 1) or longest_run(old) in here.bindings.ids.steady_runs:
        return True
    shared = (value for value in (old, new) if context.shared_runs.issuperset(runs_in(value)))
    return any(value in context.old.body and value in context.new.body for value in shared)


def live_small_id(here: Position, old: str, number: bool) -> str | None:
    """Returns the small id that must stand here: 12 in `"order_id": 7`, if order 7 is bound to order 12."""
    kinds = here.context.target.kinds
    if not kinds or (number and kinds.is_count(here.place)):
        return None
    return here.bindings.ids.live_small_id(kinds.at(here.key_place, here.context.operation.label), old)


def bind_small_ids(here: Position, kind: str, old: str, new: str) -> bool:
    return here.bindings.ids.pair(small_id_key(kind, old), small_id_key(kind, new))


def differ_only_in_numbers(old: str, new: str) -> bool:
    return _NUMBERS.split(old)[::2] == _NUMBERS.split(new)[::2]


def bind_numbers(here: Position, old: str, new: str, rule: Rule) -> bool:
    """Binds the numbers in two texts that differ only in numbers, and says whether each is bound or equal.

    In `/users/3/orders/7`, the 3 is a user and the 7 an order. The kind in `carry as KIND` is taken instead where the
    text names the kind of only one number, and for a number that differs and has no kind.
    """
    named = kind_named_by(rule)
    kinds = {start: kind for (start, _), kind in here.context.target.kinds.in_text(old)}
    numbers = list(_NUMBERS.finditer(old))
    same = True
    for ours, theirs in zip(numbers, _NUMBERS.findall(new), strict=True):
        kind = kinds.get(ours.start(), "")
        alone_has_a_kind = bool(kind) and len(kinds) == 1
        lacks_a_kind = not kind and (ours[0] != theirs or len(numbers) == 1)
        if named and (alone_has_a_kind or lacks_a_kind):
            kind = named
        same &= bind_small_ids(here, kind, ours[0], theirs) if kind else ours[0] == theirs
    return same


def differ_only_in_bound_ids(here: Position, old: str, new: str) -> bool:
    """Says whether two texts differ only in bound ids that follow their noun, as in `Order 7 not found`.

    Such a number may as well be part of a title, so it need not change. One in a link must.
    """
    kinds, ids = here.context.target.kinds, here.bindings.ids
    if not kinds or not differ_only_in_numbers(old, new):
        return False
    ours, theirs = _NUMBERS.split(old), _NUMBERS.split(new)
    for before, recorded, live in zip(ours[::2], ours[1::2], theirs[1::2], strict=False):
        bound = (ids.live_small_id(kind, recorded) for kind in kinds.before_number(before))
        if recorded != live and live not in bound:
            return False
    return all(ids.live_small_id(kind, old[start:end]) is None for (start, end), kind in kinds.in_text(old))
