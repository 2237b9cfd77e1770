"""Limits what the default rules forgive, since they apply to every server and nobody chose them.

They let a request id or a timing be another. They do not let it become `undefined`, or cease to be the client's own.
"""

from samewire.bodies.values import Tree
from samewire.judge.comparison.context import Position
from samewire.judge.plan.usage import keys_in
from samewire.judge.values import ID_OR_TAG, binding_key
from samewire.model.lazy import regex
from samewire.model.randomness import has_become_a_pattern, has_degenerated, repeats_in
from samewire.model.shapes import has_become_words
from samewire.model.tags import TAG, parse_tag
from samewire.model.times import parse_time

_COUNT = regex("[1-9][0-9]{0,8}")
_SHORTEST_DISTINCT = 8  # characters; a shorter value may be in a request by chance
_SHORTEST_TRACE_ID = 16


def is_broken(here: Position, old: Tree, new: Tree) -> bool:
    """Says whether a value has changed in a way that no default rule may forgive."""
    if not isinstance(old, str) or not isinstance(new, str):
        return False
    if here.place[0] == "header" and "reset" in str(here.place[1]) and _has_another_unit(old, new):
        return True
    return _has_lost_its_form(old, new) or _was_the_clients(here, old) or _has_lost_the_trace(here, old, new)


def _has_another_unit(old: str, new: str) -> bool:
    """Says whether a delay has gone from seconds to milliseconds or back, as from 30 to 29876."""
    if not (_COUNT.fullmatch(old) and _COUNT.fullmatch(new)):
        return False
    shorter, longer = sorted((int(old), int(new)))
    return longer >= 500 * shorter


def _has_lost_its_form(old: str, new: str) -> bool:
    if TAG.fullmatch(new):  # a long request id looks like a secret
        live = parse_tag(new)
        if TAG.fullmatch(old):
            return parse_tag(old).has_become_a_pattern(live)
        return has_become_a_pattern(repeats_in(old), live.repeats or 0, live.length)
    if _COUNT.fullmatch(old) and _COUNT.fullmatch(new):  # 999999 may be what is left of a million
        return False
    if then := parse_time(old):
        now = parse_time(new)
        return now is None or now.format != then.format
    if TAG.fullmatch(old):
        old = parse_tag(old).id  # which is as random as the value was
    return has_degenerated(old, new) or has_become_words(old, new)


def _was_the_clients(here: Position, old: str) -> bool:
    """Says whether the recorded answer repeated an id from its request, as `X-Request-Id: checkout-41` does."""
    request = here.context.operation.request
    if parse_time(old):
        return False
    is_distinct = len(old) >= _SHORTEST_DISTINCT and any(map(str.isalpha, old))
    if request.sender == "daemon":  # its own call, which passed the id on, or kept it for a retry
        is_bound = ID_OR_TAG.fullmatch(old) and binding_key(old) in here.context.target.bindings.ids.live
        return is_distinct and bool(is_bound or here.context.target.usage.sent_by(old, here.context.exchange))
    if here.place[0] == "header" and request.header(str(here.place[1])) == old:
        return True
    return is_distinct and old in request.text()


def _has_lost_the_trace(here: Position, old: str, new: str) -> bool:
    """Says whether a long id that a client had sent is no longer part of the value, as in a new `traceparent`."""
    usage, ids = here.context.target.usage, here.bindings.ids
    sent = [key for key in keys_in(old) if len(key) >= _SHORTEST_TRACE_ID and usage.sent_by(key, here.context.exchange)]
    return bool(sent) and not keys_in(new).issuperset(ids.live.get(key) or key for key in sent)
