"""What the differences at one place suggest: the verbs that explain them, or none if they are not noise."""

import re
from dataclasses import dataclass, field

from samewire.advice import chatter, texts
from samewire.bodies.values import ABSENT, literal, type_of
from samewire.judge.mismatch import Mismatch
from samewire.judge.scalars import read_name
from samewire.judge.study import Observation
from samewire.judge.surveying import Survey
from samewire.model.places import BODY, STREAM, name_of, words_of
from samewire.model.shapes import ID, is_plain_words, looks_random
from samewire.model.tags import MARK
from samewire.model.times import parse_time
from samewire.rules.literals import text_of
from samewire.rules.verbs import TYPES

_MAX_SAMPLES = 40  # in one round; what they do not cover shows again in the next
_IN_PATH = re.compile(r"/([0-9]+)(?=[/?]|\Z)")
_LINKS = ("location", "content-location", "href", "@href", "url", "self")


def is_sent_back(seen: Observation, survey: Survey) -> bool:
    return survey.used_after(ids_in(seen.mismatch)[0], seen.exchange + 1)


def ids_in(mismatch: Mismatch) -> tuple[str, str]:
    """The recorded and the live id: for a link, the last number in its path that differs."""
    old, new = text_of(mismatch.old) or "", text_of(mismatch.new) or ""
    ours, theirs = (_IN_PATH.findall(link) for link in (old, new))
    differing = [pair for pair in zip(ours, theirs, strict=False) if pair[0] != pair[1]]
    return differing[-1] if differing and len(ours) == len(theirs) else (old, new)


def is_carried(seen: Observation, survey: Survey) -> bool:
    """An integer id, or another value that a later request sends back. A count may be in a request by chance."""
    place, old, new = seen.mismatch.place, text_of(seen.mismatch.old), text_of(seen.mismatch.new)
    if seen.mismatch.change != "changed" or seen.mismatch.part or place == BODY or not old or not new:
        return False
    name, used = name_of(place), is_sent_back(seen, survey)
    if old.isdigit() and new.isdigit():
        numbers = words_of(name).rpartition("_")[2] in ("pk", "number", "no", "key", "code") or len(old) >= 6
        return read_name(name).id or (used and numbers)
    if MARK in old or ID.search(old) or parse_time(old):
        return False
    if name in _LINKS:
        return ids_in(seen.mismatch)[0].isdigit()
    return used and len(old) >= 4 and not re.search(r"[\s/]", old + new) and not is_plain_words(old)


def is_noise(mismatch: Mismatch) -> bool:
    """Never a status, a type, a truth value, a missing item or a missing object: those mean another state or build."""
    if chatter.is_chatter(mismatch):
        return True
    if mismatch.change in ("added", "removed"):
        scalar = not isinstance(mismatch.old, dict | list) and not isinstance(mismatch.new, dict | list)
        name = name_of(mismatch.place)
        return scalar and not mismatch.part and name != "*" and not looks_random(name) and "err" not in name.lower()
    values = mismatch.change == "changed" and type_of(mismatch.old) in ("string", "number")
    return bool(mismatch.place) and (mismatch.change == "order" or (values and mismatch.place != STREAM))


def is_reordering(mismatch: Mismatch) -> bool:
    old, new = mismatch.old, mismatch.new
    if isinstance(old, str) and isinstance(new, str) and "," in old and not mismatch.part:
        return sorted(map(str.strip, old.split(","))) == sorted(map(str.strip, new.split(",")))
    return mismatch.change == "order"


@dataclass
class Evidence:
    """The differences at one place of one endpoint, over all traces."""

    samples: list[Mismatch] = field(default_factory=list)
    steps: set[int] = field(default_factory=set)
    kept: dict[str, None] = field(default_factory=dict)  # the verbs of the user's rules that a new line would hide
    carry: bool = False
    stubborn: bool = False  # a first attempt did not explain it

    def add(self, found: list[Observation]) -> None:
        known = {_values(each) for each in self.samples}
        fresh = {_values(each.mismatch): each.mismatch for each in found}
        self.stubborn |= not known.isdisjoint(fresh)
        self.samples += [mismatch for values, mismatch in fresh.items() if values not in known][:_MAX_SAMPLES]
        self.steps.update(each.step for each in found)

    def verbs(self) -> list[str]:
        if self.carry:
            return ["carry"]
        verbs = ["any order"] * any(map(is_reordering, self.samples))
        if self.samples[0].place == STREAM:
            return verbs + chatter.verbs_for(filter(chatter.is_chatter, self.samples))
        verbs += ["added", "removed"] * any(each.old is ABSENT or each.new is ABSENT for each in self.samples)
        changed = [each for each in self.samples if each.change == "changed" and not is_reordering(each)]
        whole = not any(each.part or each.place == BODY for each in changed)
        for name in ("number", "time", "uuid") if whole else ():
            if changed and all(TYPES[name](each.old) and TYPES[name](each.new) for each in changed):
                return [*verbs, f"any {name}"]
        verbs += ["any number"] * (whole and any(isinstance(each.old, bytes) for each in changed))
        pairs = [(each.old, each.new) for each in changed if isinstance(each.old, str)]
        return verbs + texts.verbs_for(pairs, whole=whole, fresh_too=self.stubborn)

    def summary(self) -> str:
        first, steps = self.samples[0], sorted(self.steps)
        where = f"step {steps[0]}" + f" and {len(steps) - 1} more" * (len(steps) > 1)
        if first.change == "order":
            return f"{where}: the same items in another order"
        old, new = _values(first)
        same = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), 0)
        start = same - 15 if same > 30 else 0
        old, new = (
            "..." * bool(start) + text[start : start + 45] + "..." * (len(text) > start + 45) for text in (old, new)
        )
        return f"{where}: {old} became {new}"


def _values(mismatch: Mismatch) -> tuple[str, str]:
    old, new = ("nothing" if value is ABSENT else literal(value) for value in (mismatch.old, mismatch.new))
    return old, new
