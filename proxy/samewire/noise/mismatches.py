"""Says what one mismatch may be: an id to carry, a reordering, noise, or something that no rule may forgive."""

import math
import re

from samewire.bodies.values import ABSENT, Tree, literal, type_of
from samewire.judge.comparison import Mismatch
from samewire.judge.plan import Plan
from samewire.judge.values import read_name
from samewire.judge.verdict.study import Observation
from samewire.model.places import BODY, PAGE, STREAM, Place, is_in_table, name_of, selector_for, words_of
from samewire.model.shapes import ID, are_drawn_letters, is_plain_words, looks_random
from samewire.model.tags import MARK, tags_in
from samewire.model.times import parse_time
from samewire.noise.masks import verbs_for_render_times
from samewire.protocols import pairing_keys
from samewire.rules.headings import EVERYWHERE, START_UP
from samewire.rules.literals import number_of, text_of

Spot = tuple[str, str]  # where a rule stands: a heading and a selector

ROUNDING = 2  # seconds by which a lifetime differs when the clock ticks during a request
_NUMBER_IN_PATH = re.compile(r"/([0-9]+)(?=[/?]|\Z)")
_NAMES_OF_LINKS = ("location", "content-location", "href", "@href", "url", "self")
_LAST_WORDS_OF_IDS = ("pk", "number", "no", "key", "code")
_LONG_NUMBER = 6  # digits, from which a number is not in a later request by chance
_NAMED_VALUE = re.compile(r"([\w-]{1,40})=([^&;,\s]*)")  # in a link, or in a header such as Cache-Control
_SIGNATURE = re.compile(r"(?:^|_)(?:sig|signature|hmac)(?:_|\Z)")
_LIFETIME = re.compile(r"(?:^|_)(?:expir[a-z]*|exp|se|ttl|lifetime|max_?age|valid_(?:until|for|to)|not_after)(?:_|\Z)")
_STOPWATCH = re.compile(
    r"(?:^|_)(?:took|elapsed|latency|uptime|(?:response|process|processing|execution|query)_time)(?:_|\Z)"
)


def spot_of(seen: Observation) -> Spot:
    """Returns where a rule for a mismatch would stand, such as `GET /items` and `$.items[*].price`.

    A random key that comes and goes will be another in the next run, so `*` takes its place.
    """
    place = seen.mismatch.place
    if not place:
        return seen.label, ""
    if seen.mismatch.lone and seen.label != START_UP:  # a timer's write lands beside any step
        return EVERYWHERE, selector_for(place)
    is_key_of_body = place[0] == "body" and len(place) > 1 and isinstance(place[-1], str) and PAGE not in place
    if is_key_of_body and seen.mismatch.change in ("added", "removed") and looks_random(name_of(place)):
        place = (*place[:-1], "*")
    return seen.label, selector_for(place)


def spot_of_render_time(seen: Observation) -> Spot | None:
    """Returns where a rule for a page's `3ms` would stand, so that it covers each page with the same footer.

    With no word beside it, only the chain of its elements tells it from others. In a table or a list it is data.
    """
    place, old, new = seen.mismatch.place, seen.mismatch.old, seen.mismatch.new
    if place[:2] != (*BODY, PAGE) or place[-1] != "#text" or not (isinstance(old, str) and isinstance(new, str)):
        return None
    chain = place[place.index("footer") if "footer" in place else 2 : -1]
    verbs = verbs_for_render_times(old, new)
    if not verbs or (chain[:1] != ("footer",) and {"tr", "li", "dd"}.intersection(chain)):
        return None
    if "mask {duration}" in verbs:
        return EVERYWHERE, selector_for(("body", *chain, "#text")).replace("$.", "$..", 1)
    return EVERYWHERE, selector_for(place)


def is_exact(seen: Observation) -> bool:
    """Says whether the user's own `exact` forbids a rule here."""
    rule = seen.mismatch.rule
    return rule is not None and rule.is_users_exact


def ids_in(mismatch: Mismatch) -> tuple[str, str]:
    """Returns the recorded and the live id. In a link, that is the last number in its path that differs."""
    old, new = text_of(mismatch.old) or "", text_of(mismatch.new) or ""
    ours, theirs = _NUMBER_IN_PATH.findall(old), _NUMBER_IN_PATH.findall(new)
    if len(ours) != len(theirs):
        return old, new
    differing = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    return differing[-1] if differing else (old, new)


def is_sent_back(seen: Observation, plan: Plan) -> bool:
    """Says whether a later request holds the recorded value."""
    return plan.usage.used_after(ids_in(seen.mismatch)[0], seen.exchange + 1)


def is_carried(seen: Observation, plan: Plan) -> bool:
    """Says whether a value needs `carry`: it is an integer id, or a word that a later request sends back."""
    mismatch = seen.mismatch
    old, new, name = text_of(mismatch.old), text_of(mismatch.new), name_of(mismatch.place)
    if mismatch.change != "changed" or mismatch.part or mismatch.place == BODY or not old or not new:
        return False
    if is_in_table(mismatch.place):  # no client has it from there
        return False
    if old.isdigit() and new.isdigit():
        return read_name(name).id or (_may_be_numeric_id(name, old) and is_sent_back(seen, plan))
    if name in _NAMES_OF_LINKS:
        return ids_in(mismatch)[0].isdigit()
    return _may_be_text_id(old, new) and is_sent_back(seen, plan)


def _may_be_numeric_id(name: str, number: str) -> bool:
    """Says yes for a long number, or one under a name such as `order_no`. A count can be sent later by chance."""
    return words_of(name).rpartition("_")[2] in _LAST_WORDS_OF_IDS or len(number) >= _LONG_NUMBER


def _may_be_text_id(old: str, new: str) -> bool:
    """Says whether a text such as `x7Kq92` may be an id. The judge carries secrets, UUIDs and times without a rule."""
    if MARK in old or ID.search(old) or parse_time(old):
        return False
    if are_drawn_letters(old, new):
        return True
    return len(old) >= 4 and not re.search(r"[\s/]", old + new) and not is_plain_words(old)


def is_reordering(mismatch: Mismatch) -> bool:
    """Says whether a list, or a text with commas, has the same items in another order."""
    old, new = mismatch.old, mismatch.new
    if isinstance(old, str) and isinstance(new, str) and "," in old and not mismatch.part:
        return sorted(map(str.strip, old.split(","))) == sorted(map(str.strip, new.split(",")))
    return mismatch.change == "order"


def is_noise(mismatch: Mismatch) -> bool:
    """Says whether a mismatch is of a sort that one build gives from one state.

    A status, a type, a truth value, a missing item and a missing object are not: they mean another state or build.
    """
    if not mismatch.place:
        return False
    if mismatch.change == "order" or is_chatter(mismatch):
        return True
    if mismatch.change in ("added", "removed"):
        return _is_optional_key(mismatch)
    return mismatch.change == "changed" and type_of(mismatch.old) in ("string", "number") and mismatch.place != STREAM


def _is_optional_key(mismatch: Mismatch) -> bool:
    """Says whether a key that came or went holds a single value, and has an ordinary name that is no error's."""
    if mismatch.part or isinstance(mismatch.old, dict | list) or isinstance(mismatch.new, dict | list):
        return False
    name = name_of(mismatch.place)
    return name != "*" and not looks_random(name) and "err" not in name.lower()


def is_chatter(mismatch: Mismatch) -> bool:
    """Says whether a message that only one side has may be chatter, such as a heartbeat.

    A request, an answer and an error never are, since somebody waits for those.
    """
    message = lone_value(mismatch)
    if mismatch.place != STREAM or mismatch.change not in ("added", "removed") or not isinstance(message, dict):
        return False
    return not pairing_keys(message) and "error" not in literal(message).lower()


def lone_value(mismatch: Mismatch) -> Tree:
    """Returns the value that was added or removed."""
    return mismatch.new if mismatch.old is ABSENT else mismatch.old


def distance(mismatch: Mismatch) -> float:
    """Returns how far apart two numbers are. Any other two values are infinitely far apart."""
    old, new = number_of(mismatch.old), number_of(mismatch.new)
    return math.inf if old is None or new is None else abs(float(old) - float(new))


def bears_on_security(mismatch: Mismatch) -> bool:
    """Says whether a signature differs, or a lifetime by more than rounding. A rule for either could hide a hole."""
    return _is_signature(mismatch) or (is_lifetime(mismatch) and distance(mismatch) > ROUNDING)


def _is_signature(mismatch: Mismatch) -> bool:
    """Says whether what differs is a signature. One that differs may have been made with the wrong key."""
    if isinstance(mismatch.old, str) and any(tag.signature for tag in tags_in(mismatch.old)):
        return True
    return any(_SIGNATURE.search(name) for name in _names_of_change(mismatch))


def is_lifetime(mismatch: Mismatch) -> bool:
    """Says whether what differs is how long something stays valid."""
    return any(_LIFETIME.search(name) for name in _names_of_change(mismatch))


def is_stopwatch(place: Place) -> bool:
    """Says whether a place is named for how long the server has run or worked. Runs agree on that only by chance."""
    return bool(_STOPWATCH.search(words_of(name_of(place))))


def _names_of_change(mismatch: Mismatch) -> list[str]:
    """Returns the name of the place, and that of each `name=value` in the text whose value differs."""
    names = [name_of(tuple(key for key in mismatch.place if key != "#text"))]
    if isinstance(mismatch.old, str) and isinstance(mismatch.new, str):
        differing = set(_NAMED_VALUE.findall(mismatch.old)) ^ set(_NAMED_VALUE.findall(mismatch.new))
        names += [name for name, _ in differing]
    return [words_of(name) for name in names]
