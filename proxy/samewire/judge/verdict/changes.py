"""Writes a mismatch as a verb, such as `becomes 20 from 19`, that reads the same in the next run of the same builds.

Whatever is new in each run gets a placeholder: ids, secrets, times, the candidate's address and known noise.
Stored rule files hold these words, so they may not change: `tests/frozen/` has a file of them.
"""

import re
from functools import partial
from urllib.parse import quote, urlsplit

from samewire.bodies.values import ABSENT, MAX_DEPTH, ORDER, Tree, literal, type_of
from samewire.judge.carrying.target import TargetState
from samewire.judge.comparison import Comparer, Mismatch
from samewire.judge.terms import Terms
from samewire.judge.values import ID_OR_TAG, binding_key
from samewire.judge.verdict.additions import ALARM, is_known_by_its_value
from samewire.model.lazy import regex
from samewire.model.places import Place, name_of, selector_for, words_of
from samewire.model.shapes import ID, is_plain_words, looks_random
from samewire.model.tags import MARK, TAG, parse_tag, tags_in
from samewire.model.times import DAY, EPOCH_PATTERN, TIME_PATTERN, Moment, parse_epoch, parse_time
from samewire.rules.literals import number_of, text_of
from samewire.rules.patterns import MASKED
from samewire.rules.verbs import REORDERED, is_retyped

_TIME = regex(f"{TIME_PATTERN}|{EPOCH_PATTERN}")
_LONG_WORD = regex(r"[A-Za-z0-9]{16}")
_WORD = regex(r"[A-Za-z0-9]{6,}")
_DRAWN = regex(r"(?<![\w.-])(?![\d.]+[a-z]{0,3}\b)(?=[\w-]*\d|[\w-]+[A-Z])[\w-]{8,}")  # but not `1234567ms`
_NUMBER = regex(r"\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")


class VerbWriter:
    def __init__(self, target: TargetState, terms: Terms) -> None:
        self._target, self._began = target, 0.0
        addresses = [urlsplit(origin).netloc for origin in (terms.target, *terms.listeners.values())]
        self._addresses = [each for address in addresses for each in (address, quote(address)) if each]
        self._addresses += [terms.folder] if terms.folder else []

    def note_request(self, time: float) -> None:
        """The first request shows when the recording began. A time from before that is data, and stays as it is."""
        self._began = self._began or time

    def verbs(self, mismatch: Mismatch, comparer: Comparer) -> list[str]:
        """Returns the verb for just this change. After it come those that a run with other noise would have written."""
        place, old, new = mismatch.place, mismatch.old, mismatch.new
        if mismatch.change == "order":
            return [f"{REORDERED} {mismatch.order}"]
        write = partial(self._written, comparer, place)
        if new is ABSENT:
            return [f"removed {write(old, is_inner=True)}"]
        now = literal(new) if self.is_stored(new) else write(new)
        if old is ABSENT:
            return [f"added {now}"]
        was = write(old)
        literally = f"becomes {literal(new)} from {literal(old)}"
        moved = self._how_times_moved(literal(old), literal(new), comparer, is_all=was == now)
        moved += _how_secrets_changed(literal(old), literal(new))
        verbs = [f"becomes {now} from {was}{moved}", f"becomes {_shape(now)} from any {type_of(old)}{moved}"]
        cast = in_recorded_type(old, new)
        if is_retyped(old, new) or (cast is not None and comparer.fits(place, old, cast)):
            return [f"now a {type_of(new)}", *verbs]
        is_retyped_id = type(old) is not type(new) and _is_an_id(place) and looks_random(text_of(old) or "")
        is_now_drawn = _is_drawn(place, new) and not _is_drawn(place, old)
        if is_retyped_id or is_now_drawn or self._is_noisy(comparer, place, old):
            return verbs[::-1]
        is_pinned = mismatch.rule and mismatch.rule.verb("exact")
        if was == now and (is_pinned or not moved) and f"{MARK}k" not in literally:  # a keyed id never comes again
            return [literally, *verbs]
        return verbs

    def for_any_value(self, mismatch: Mismatch, comparer: Comparer, lost: list[Mismatch]) -> list[str]:
        """Returns the verbs for a key that came or went, since the old build cannot tell whether a new key is noisy.

        The first says where the new key holds the value of a `lost` one, as after a renaming. The second does not.
        """
        if mismatch.part or mismatch.change not in ("added", "removed"):
            return []
        if mismatch.change == "removed":
            return [] if mismatch.place[-1] == "*" else ["removed"]
        if is_known_by_its_value(mismatch):
            return []
        return [f"added {self._types(comparer, each, mismatch.place, mismatch.new)}" for each in (lost, [])]

    def _types(self, comparer: Comparer, lost: list[Mismatch], place: Place, value: Tree) -> str:
        """Writes the keys and types of a value, as in `{"paid": true, "took": any number}`.

        Errors keep their words. Booleans and single words, such as `EUR`, are seldom noise, and keep their values.
        """
        if source := next((each for each in lost if comparer.fits(each.place, each.old, value)), None):
            return f"as {selector_for(source.place)} was"
        if isinstance(value, dict) and len(place) <= MAX_DEPTH:
            types = {key: self._types(comparer, lost, (*place, key), value[key]) for key in value if key != ORDER}
            return "{" + ", ".join(sorted({f"{self.with_placeholders(literal(k))}: {types[k]}" for k in types})) + "}"
        if isinstance(value, list) and len(place) <= MAX_DEPTH:
            return "[" + ", ".join(sorted({self._types(comparer, [], (*place, 0), item) for item in value})) + "]"
        if not all(tag.opaque for tag in tags_in(literal(value))):
            return "any secret"
        if value is None or ALARM.search(literal({name_of(place): value})):
            return _shape(self.with_placeholders(literal(value)))
        if isinstance(value, bool) or (isinstance(value, str) and _is_a_word(value)):
            return literal(value)
        return f"any {type_of(value)}"

    def _written(self, comparer: Comparer, place: Place, value: Tree, *, is_inner: bool = False) -> str:
        """Writes a value as JSON, with placeholders."""
        inner = partial(self._written, comparer, is_inner=True)
        if isinstance(value, dict) and len(place) <= MAX_DEPTH:
            members = {key: inner((*place, key), member) for key, member in value.items() if key != ORDER}
            pairs = sorted(f"{self.with_placeholders(literal(key))}: {text}" for key, text in members.items())
            return "{" + ", ".join(pairs) + "}"
        if isinstance(value, list) and len(place) <= MAX_DEPTH:
            return "[" + ", ".join(inner((*place, index), item) for index, item in enumerate(value)) + "]"
        rule = comparer.context.rule_at(place)
        text = self.with_placeholders(literal(rule.masked(value) if rule and isinstance(value, str) else value))
        is_noisy = is_inner and (_is_drawn(place, value) or self._is_noisy(comparer, place, value))
        return (_shape(text) if is_noisy else text).replace(MASKED, "{masked}")

    def is_stored(self, value: Tree) -> bool:
        """Says that a value is a UUID which both builds have shown, so that it will be the same in the next run."""
        key = binding_key(value) if isinstance(value, str) and ID.fullmatch(value) else ""
        return self._target.bindings.ids.live.get(key) == key

    def _is_noisy(self, comparer: Comparer, place: Place, value: Tree) -> bool:
        """Says that a rule or a binding shows a value to be new in each run."""
        text, rule = text_of(value), comparer.context.rule_at(place)
        if not text or (rule and rule.verb("exact")):
            return False
        if rule and any(map(rule.verb, ("ignore", "any", "matches", "carry"))):
            return True
        key = binding_key(text) if ID_OR_TAG.fullmatch(text) else text
        return self._target.bindings.ids.live.get(key) not in (None, key)

    def with_placeholders(self, text: str) -> str:
        """Writes `{id}`, `{secret}`, `{time}` or `{address}` for each value that will be new again in the next run."""
        ids = self._target.bindings.ids

        def if_bound(found: re.Match[str]) -> str:
            other = ids.live.get(found[0]) or ids.recorded.get(found[0])
            return "{id}" if other and other != found[0] else found[0]

        text = self._target.origins.live(text)
        for address in self._addresses:
            text = text.replace(address, "{address}")
        text = ID_OR_TAG.sub(lambda found: "{secret}" if found[0][0] == "<" else "{id}", text)
        text = _TIME.sub(lambda found: "{time}" if self._recent(found[0]) else found[0], text)
        return _WORD.sub(if_bound, text) if self._target.changed_runs else text

    def _recent(self, text: str) -> Moment | None:
        """Reads a time that may follow the clock. A number is taken for one only within a year from now."""
        if moment := parse_time(text):
            return moment if moment.seconds > self._began - DAY or moment.format == "time of day" else None
        moment = parse_epoch(text)
        return moment if moment and -DAY < moment.seconds - self._began < 366 * DAY else None

    def _how_times_moved(self, old: str, new: str, comparer: Comparer, *, is_all: bool) -> str:
        """Says what `{time}` hides: how far a time has moved against the clock, and how it is now written.

        If that `is_all` that changed, it counts minutes, and else quarters of an hour.
        """
        ours, theirs = (list(filter(None, map(self._recent, _TIME.findall(text)))) for text in (old, new))
        notes = set()
        for was, now in zip(ours, theirs, strict=False) if len(ours) == len(theirs) else ():
            if (was.format, was.zone) != (now.format, now.zone):
                notes.add(f", now written as {now.format} {now.zone}".rstrip())
            is_fixed = was.seconds == now.seconds or not (was.seconds % 60 or now.seconds % 60)  # such as a deadline
            shift = now.seconds - was.seconds - (0 if is_fixed else comparer.context.offset.most)
            unit = 1 if is_all and not is_fixed else 15
            minutes = unit * round(shift / 60 / unit)
            if minutes and not (is_all and is_fixed) and was.format != "time of day":
                notes.add(f", moved by {minutes:+} min")
        return "".join(sorted(notes))


def _how_secrets_changed(old: str, new: str) -> str:
    """Says what `{secret}` hides, if a secret is of another sort. The length of a long one may vary."""
    pairs = zip(map(parse_tag, TAG.findall(old)), map(parse_tag, TAG.findall(new)), strict=False)
    sorts = {
        (now.length if now.length <= 100 else "over 100", now.prefix if was.has_other_prefix(now) else "")
        for was, now in pairs
        if not was.resembles(now)
    }
    return "".join(sorted(f", now {length} characters {prefix}".rstrip() for length, prefix in sorts))


def _is_a_word(text: str) -> bool:
    """Says yes for `not_found`, and for short codes such as `EUR` or `kg`."""
    return is_plain_words(text) or (text.isalpha() and len(text) <= 4)


def _is_an_id(place: Place) -> bool:
    return words_of(name_of(place)).rpartition("_")[2] == "id"


def _is_drawn(place: Place, value: Tree) -> bool:
    """Says that an id is too long and too random to be a name, as `premium_v2` is."""
    return isinstance(value, str) and _is_an_id(place) and bool(_LONG_WORD.search(value)) and looks_random(value)


def _shape(text: str) -> str:
    """Keeps only the sort of a noisy value: `12.5 ms` becomes `{number} ms`, and `ord_8f3k2x` becomes `{id}`."""
    return _NUMBER.sub("{number}", _DRAWN.sub("{id}", text))


def in_recorded_type(old: Tree, new: Tree) -> Tree:
    """Returns a live number as a string, or the reverse, if the recorded value has that type. Otherwise None."""
    if isinstance(old, bytes) and isinstance(new, str) and number_of(new) is not None:
        return new.encode()
    return new.decode() if isinstance(old, str) and isinstance(new, bytes) else None
