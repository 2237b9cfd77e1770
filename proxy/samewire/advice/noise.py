"""Says what one mismatch may be: an id to carry, a reordering, noise, or something that no rule may forgive."""

import re

from samewire.advice.chatter import is_chatter
from samewire.bodies.values import type_of
from samewire.judge.comparison import Mismatch
from samewire.judge.plan import Plan
from samewire.judge.values import read_name
from samewire.judge.verdict.study import Observation
from samewire.model.places import BODY, STREAM, Place, name_of, words_of
from samewire.model.shapes import ID, are_drawn_letters, is_plain_words, looks_random
from samewire.model.tags import MARK, tags_in
from samewire.model.times import parse_time
from samewire.rules.literals import text_of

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
    if old.isdigit() and new.isdigit():
        return read_name(name).id or (_may_be_numeric_id(name, old) and is_sent_back(seen, plan))
    if name in _NAMES_OF_LINKS:
        return ids_in(mismatch)[0].isdigit()
    return _may_be_word_id(old, new) and is_sent_back(seen, plan)


def _may_be_numeric_id(name: str, number: str) -> bool:
    """A count can be in a later request by chance, so a small number also needs a name such as `order_no`."""
    return words_of(name).rpartition("_")[2] in _LAST_WORDS_OF_IDS or len(number) >= _LONG_NUMBER


def _may_be_word_id(old: str, new: str) -> bool:
    """Secrets, UUIDs and times are left out, because the judge carries those without a rule."""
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
    if mismatch.part or isinstance(mismatch.old, dict | list) or isinstance(mismatch.new, dict | list):
        return False
    name = name_of(mismatch.place)
    return name != "*" and not looks_random(name) and "err" not in name.lower()


def is_signature(mismatch: Mismatch) -> bool:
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
