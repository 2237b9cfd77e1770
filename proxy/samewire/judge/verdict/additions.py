"""Tells an addition, which a client can overlook, from a breaking change.

An addition is a new key or a new header in an answer. Where that is in doubt, the change is breaking.
"""

from itertools import islice

from samewire.bodies.values import Tree, literal
from samewire.judge.comparison import Mismatch
from samewire.judge.verdict.causes import Answer
from samewire.model.lazy import regex
from samewire.model.places import PAGE, words_of
from samewire.model.results import Result, Step
from samewire.model.tags import tags_in

_FIELD_NAME = regex(r"[@$#_]*+[^\W\d](?:[^\W\d]|[.:-])*+\d{0,3}(?:[^\W\d]|[.:-])*+")  # no id, date, address or path
_COLLECTION = regex(r".*[^su]s|(?:.*_)?by_.*")  # such as `scores` or `by_user`
_DIGITS = regex(r"\d+")
ALARM = regex(  # a member of an object that reports an error, by its key or by its value
    r'(?i)(?:error|exception|traceback|stack_?trace|stack\b|integrity)[\w-]{0,40}": ?+(?!null|false|0\b|""|\[\]|\{\})'
    r'|: "(?:undefined|NaN)"|\[object Object\]|Traceback \(most recent|\\n(?:\\t| {4})at \w'
)
_DIRECTS_THE_CLIENT = regex(
    r"location|redirect|refresh|cookie|authenticate|clear-site-data|grpc-status"
    r"|^content-(?:type|encoding|range|disposition)|^access-control-allow-"
)
_AS_A_STRANGER = regex("no credentials|another user|left out: without the (?:cookie|header)")  # kinds of probe
_NEIGHBOURS = 20  # how many keys of an object are enough to tell what it is


def allow_additions(result: Result) -> None:
    """Lets the steps pass that show nothing but additions. Those stay among the differences, but are no symptoms."""
    result.allows_additions = True
    for number, found in result.differences_by_step().items():
        if result.steps[number - 1].outcome == "divergent" and all(each.harm == "addition" for each in found):
            result.steps[number - 1].outcome = "identical"
    added = [(each, step) for each in result.differences if each.change == "added" for step in each.steps]
    allowed = {(step, each.place) for each, step in added if each.harm == "addition"}
    allowed -= {(step, each.place) for each, step in added if each.harm == "breaking"}
    result.symptoms = [one for one in result.symptoms if one.change != "added" or (one.step, one.place) not in allowed]
    has_failed = result.failing() or any(step.outcome not in ("identical", "skipped") for step in result.steps)
    if result.verdict == "diverged" and not has_failed:
        result.verdict, result.missing = "best-effort" if result.has_gaps else "verified", []


def is_addition(answer: Answer, mismatch: Mismatch) -> bool:
    operation = answer.operation
    if mismatch.change != "added" or mismatch.part or not mismatch.place or operation.request.sender == "daemon":
        return False
    name = str(mismatch.place[-1])
    text = literal({name: mismatch.new})
    if tags_in(text) or ALARM.search(text) or (mismatch.rule and mismatch.rule.is_users_exact):
        return False
    is_stranger = is_a_strangers(operation.step)
    if mismatch.place[0] == "header":
        return not _DIRECTS_THE_CLIENT.search(name) and (bool(answer.live_error) or not is_stranger)
    return mismatch.place[0] == "body" and not is_stranger and _is_a_field(name, mismatch)


def is_a_strangers(step: Step) -> bool:
    """Says that a step is a probe without the recorded user's credentials."""
    return bool(step.probe and _AS_A_STRANGER.match(f"{step.probe_kind}: {step.probe}"))


def is_known_by_its_value(mismatch: Mismatch) -> bool:
    """Says that a new key is one more item of a collection, or tells a client what to do, as a cookie does."""
    place = mismatch.place
    if place[0] == "header":
        return place[1] == "cache-control" or bool(_DIRECTS_THE_CLIENT.search(str(place[1])))
    neighbours = islice((mismatch.within or {}).values(), _NEIGHBOURS)
    is_an_item = any(_share_most_keys(mismatch.new, each) for each in neighbours)
    return is_an_item or place[0] in ("cookie", "claim") or PAGE in place


def _is_a_field(name: str, mismatch: Mismatch) -> bool:
    """Says that a new key names a field. In `{"users": {"ann": ..., "bob": ...}}` it names one more item."""
    others = dict(islice((mismatch.within or {}).items(), _NEIGHBOURS))
    if not others or not _FIELD_NAME.fullmatch(name):
        return False
    if _DIGITS.sub("0", name) in {_DIGITS.sub("0", key) for key in others}:
        return False
    values = [value for value in others.values() if value is not None]
    if any(type(value) is not type(mismatch.new) for value in values):
        return True
    is_collection = _COLLECTION.fullmatch(words_of(str(mismatch.place[-2])))
    return not is_collection and not any(_share_most_keys(mismatch.new, value) for value in values)


def _share_most_keys(one: Tree, other: Tree) -> bool:
    if isinstance(one, list) and isinstance(other, list) and one and other:
        one, other = one[0], other[0]
    if not isinstance(one, dict) or not isinstance(other, dict):
        return False
    return 2 * len(one.keys() & other.keys()) > min(len(one), len(other))
