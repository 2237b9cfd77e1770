"""Whether bindings or the clock explain two different strings or numbers. Asking is also how bindings are learned."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from samewire.bodies import forms
from samewire.bodies.layers import URL, formats_for
from samewire.judge.bindings import IDENTITY, SHORTEST_WORD, Bindings, identity
from samewire.judge.clock import SLACK, Clock, Window
from samewire.judge.kinds import Kinds, is_count, kind_at, kind_named
from samewire.judge.origins import Origins
from samewire.judge.surveying import Survey
from samewire.model import tags
from samewire.model.places import Place, name_of, words_of
from samewire.model.shapes import ID, ID_PATTERN, UUID, drawn_alike, is_plain_words, looks_random
from samewire.model.tags import TAG, Tag, parse_tag
from samewire.model.times import TIME_PATTERN, Moment, is_time_name, parse_epoch, parse_time
from samewire.rules import Verb

UNCOMPARED = "secrets that could not be compared"
_QUERY = rf"""\?[\w.%\[\]-]++=(?:{tags.PATTERN}|[^\s"'<>])*+"""
_TOKENS = re.compile(rf"({tags.PATTERN}|{ID_PATTERN}|{TIME_PATTERN}|{_QUERY})")
_NUMBERS = re.compile(r"(\d+)")
_SMALL_NUMBER = re.compile(r"(?<!\d)\d{1,5}(?!\d)")
_WORDS = re.compile(r"[\w-]{6,}")
_MAX_QUERIES = 8  # one within the other
_CURSOR_PLACES = (("event", "id"), ("query", "code"))  # where a stream resumes, and OAuth's code
_ETAG = re.compile(r'(W/)?("?)(.+?)\2', re.S)


class Name(NamedTuple):
    """What a key says about its value."""

    id: bool
    time: bool
    etag: bool
    cursor: bool


@lru_cache(maxsize=4096)
def read_name(name: str) -> Name:
    words = words_of(name)
    return Name(
        id=bool(re.search(r"(?:^|_)(?:ids?|uu?id|guid|[osu]id|handle|nonce|ref|rev)\Z", words)),
        time=is_time_name(words),
        etag=words.endswith(("etag", "e_tag")),
        cursor=bool(re.search(r"cursor|continu|marker|scroll|token\Z|state\Z|(?:^|_)(?:next|after|before)\Z", words)),
    )


@dataclass
class Memory:
    """All that the judge carries from step to step."""

    survey: Survey
    origins: Origins
    carries: bool  # whether any rule binds small ids
    bindings: Bindings = field(default_factory=Bindings)
    clock: Clock = field(default_factory=Clock)
    issued: dict[str, tuple[int, int, Window]] = field(default_factory=dict)  # by secret: exchange, request, window
    repeats: dict[tuple[str, str], bool] = field(default_factory=dict)  # secrets that are bound, but not one to one
    chosen_times: set[float] = field(default_factory=set)  # a client's own, which were sent unchanged
    etags: dict[tuple[str, str], str] = field(default_factory=dict)  # path and live ETag -> recorded ETag

    def __post_init__(self) -> None:
        self.kinds = Kinds(self.bindings)


class Context(NamedTuple):
    """The exchange in which two values stand."""

    exchange: int
    path: str
    writes: bool  # not a GET, so it may mint ids
    topic: str
    secrets: Collection[str]  # that its request carried
    request: int  # a hash of it
    window: Window


class Scalars:
    def __init__(self, memory: Memory, context: Context) -> None:
        self._memory, self._context = memory, context
        self._bindings = memory.bindings
        self._queries = 0
        self._bodies = ("", "")
        self._shared: set[str] | None = None

    def begin(self, old: str, new: str) -> None:
        self._bodies, self._shared = (old, new), None

    def same(self, place: Place, old: str, new: str, carry: Verb | None = None, number: bool = False) -> bool:
        if self._memory.carries:
            if carry:
                return self._carried(place, old, new, carry)
            live = self._memory.kinds.live(kind_at(place, self._context.topic), old)
            if live is not None and not (number and is_count(place)):
                return live == new and (old == new or self._bindings.credit("ids"))
        name = read_name(name_of(place[:-1] if place[-1] == "#text" else place))
        if name.etag:
            return self._etag(old, new)
        if len(old) == 36 == len(new) and UUID.fullmatch(old) and UUID.fullmatch(new):
            return (
                self._id(old, new) and not (old.islower() and new.isupper()) and not (old.isupper() and new.islower())
            )
        if old != new and (moment := parse_time(old) or (name.time and parse_epoch(old))):
            return self._time(old, new, moment, parse_time(new) or parse_epoch(new))
        if old in self._bindings.forward:
            return self._id(old, new)
        mints = name.id and self._context.writes
        if self._text(old, new, mints, renews=place[0] == "cookie"):
            return True
        if place == ("header", "location") and self._context.writes:  # it ends in the id of what was made
            (ours, _, old), (theirs, _, new) = old.rpartition("/"), new.rpartition("/")
            return self._text(ours, theirs, False) and self._word(old, new, mints=True, cursor=False)
        return self._word(old, new, mints, name.cursor or place in _CURSOR_PLACES)

    def forgiven(self, old: str, new: str) -> None:
        """A rule let the two differ. Later requests must still get the candidate's value."""
        alike = IDENTITY.fullmatch(old) and IDENTITY.fullmatch(new) and (old[0] == "<") == (new[0] == "<")
        if alike and identity(old) not in self._bindings.forward:
            self._bindings.put(self._bindings.forward, identity(old), identity(new))

    def _id(self, old: str, new: str) -> bool:
        return self._bindings.pair(old, new) and (old == new or self._bindings.credit("ids"))

    def _word(self, old: str, new: str, mints: bool, cursor: bool) -> bool:
        """A generated id or a cursor: values with no pattern of their own."""
        survey, exchange = self._memory.survey, self._context.exchange
        if survey.sent_by(old, exchange) or tags.MARK in old:
            return False
        used = survey.used_after(old, exchange + 1)
        if TAG.fullmatch(new):  # one draw of a token fell on the other side of the rule for what is opaque
            fits = parse_tag(new).opaque and len(old) >= 16 and " " not in old and (mints or used)
        elif cursor and used:
            fits = drawn_alike(old, new) or _cursors_alike(old, new)
        else:
            fits = mints and drawn_alike(old, new)
        if fits and self._fresh(old, new) and self._id(old, new):
            self._bindings.look_for(old)
            return True
        return False

    def _fresh(self, old: str, new: str) -> bool:
        """An id that both bodies hold was there before the replay, and so was one that a recorded request holds."""
        if self._shared is None:
            self._shared = set(_WORDS.findall(self._bodies[0])).intersection(_WORDS.findall(self._bodies[1]))
        return self._shared.isdisjoint((old, new)) and not self._memory.survey.used_after(new, 1)

    def _carried(self, place: Place, old: str, new: str, carry: Verb) -> bool:
        """A whole value, or the numbers in a text such as a link."""
        kinds, named = self._memory.kinds, kind_named(carry.argument)
        kind = named or kind_at(place, self._context.topic)
        if old.isdigit() and new.isdigit():
            return kinds.pair(kind, old, new)
        if (old.isdigit() or new.isdigit()) and not drawn_alike(old, new):  # hex can be all digits by chance
            return False
        if IDENTITY.search(old):
            return self._text(old, new, mints=True)
        if re.search(r"[/\s]", old):
            return self._carried_within(self._memory.origins.live(old), new, named)
        if not old or not new or (is_plain_words(new) and not is_plain_words(old)):
            return old == new
        self._bindings.look_for(old)  # an id such as ORD-17
        return kinds.pair(kind, old, new) and (len(old) < SHORTEST_WORD or self._bindings.pair(old, new))

    def _carried_within(self, old: str, new: str, named: str) -> bool:
        """Each number is of the kind that its context names. The rule's kind wins unless there are several."""
        kinds, same = self._memory.kinds, True
        olds, news = _NUMBERS.split(old), _NUMBERS.split(new)
        if len(olds) != len(news) or olds[::2] != news[::2]:
            return self._text(old, new, mints=True)
        contexts = {start: kind for (start, _), kind in kinds.in_text(old)}
        for found, theirs in zip(_NUMBERS.finditer(old), news[1::2], strict=True):
            kind = contexts.get(found.start()) or (named if found[0] != theirs or len(olds) == 3 else "")
            kind = named if named and kind and len(contexts) <= 1 else kind
            same &= kinds.pair(kind, found[0], theirs) if kind else found[0] == theirs
        return same

    def _etag(self, old: str, new: str) -> bool:
        """It may differ, but it must change exactly when the recorded one did."""
        ours, theirs = _ETAG.fullmatch(old), _ETAG.fullmatch(new)
        if not ours or not theirs or ours.group(1, 2) != theirs.group(1, 2):
            return old == new
        if TAG.fullmatch(ours[3]) and TAG.fullmatch(theirs[3]):
            return self._tag(parse_tag(ours[3]), parse_tag(theirs[3]), mints=True)
        old, new, key = ours[3], theirs[3], (self._context.path, theirs[3])
        known = self._bindings.echoes.get(f"etag\0{old}", new)
        if known != new or self._memory.etags.get(key, old) != old or (old != new and is_plain_words(new)):
            return False
        self._bindings.put(self._memory.etags, key, old)
        self._bindings.put(self._bindings.echoes, f"etag\0{old}", new)
        if old != new:
            self._echo(old, new)
        return old == new or self._bindings.credit("ETags")

    def _echo(self, old: str, new: str) -> None:
        if self._memory.survey.used_after(old, self._context.exchange):
            self._bindings.put(self._bindings.echoes, old, new)
            self._bindings.look_for(old)

    def _time(self, old: str, new: str, ours: Moment, theirs: Moment | None) -> bool:
        if theirs is None or ours.seconds in self._memory.chosen_times:
            return False
        moved = self._memory.clock.moved(ours, theirs, self._context.window)
        if moved or old not in self._bindings.echoes:
            self._echo(old, new)
        return moved and self._bindings.credit("times")

    def _text(self, old: str, new: str, mints: bool, renews: bool = False) -> bool:
        """Equal around the ids and times in it. All are visited, to learn from a text that differs too."""
        origins = self._memory.origins
        if old != new:
            old, new = origins.live(old), origins.live(new)
            if origins.same_host(old, new) or (old == new and not self._memory.carries and not IDENTITY.search(old)):
                return self._bindings.credit("the server's address")
        olds, news = _TOKENS.split(old), _TOKENS.split(new)
        if len(olds) != len(news):
            ours, theirs = IDENTITY.findall(old), IDENTITY.findall(new)
            for pair in zip(ours, theirs, strict=True) if len(ours) == len(theirs) else ():
                self._token(*pair, mints)
            return False
        tokens = [self._token(a, b, mints, renews) for a, b in zip(olds[1::2], news[1::2], strict=True)]
        return all(tokens) and all(map(self._literal, olds[::2], news[::2]))

    def _literal(self, old: str, new: str) -> bool:
        if self._memory.carries:
            if old != new and self._memory.kinds.explain(old, new):
                return self._bindings.credit("ids")
            old = self._memory.kinds.with_live_ids(old)
        return old == new or (self._bindings.with_live_words(old) == new and self._bindings.credit("ids"))

    def _token(self, old: str, new: str, mints: bool, renews: bool = False) -> bool:
        if old[0] == "<" or new[0] == "<":
            return old[0] == new[0] and self._tag(parse_tag(old), parse_tag(new), mints, renews)
        if old[0] == "?":
            return new[0] == "?" and self._query(old[1:], new[1:])
        if ID.fullmatch(old):
            return len(old) == len(new) and bool(ID.fullmatch(new)) and self._id(old, new)
        return old == new or bool((moment := parse_time(old)) and self._time(old, new, moment, parse_time(new)))

    def _query(self, old: str, new: str) -> bool:
        ours, theirs = forms.pairs(old), forms.pairs(new)
        if self._queries == _MAX_QUERIES or [name for name, _ in ours] != [name for name, _ in theirs]:
            return old == new
        self._queries += 1
        same = [self.same(("query", name), a or "", b or "") for (name, a), (_, b) in zip(ours, theirs, strict=True)]
        self._queries -= 1
        return all(same)

    def _tag(self, old: Tag, new: Tag, mints: bool, renews: bool = False) -> bool:
        """`renews`: it stands in a cookie, which even a GET may mint anew."""
        bindings, context = self._bindings, self._context
        if _form(old) != _form(new):
            return False
        if old.signature or old.id == new.id:
            return old.id == new.id and (old.signature or bindings.pair(old.id, new.id))
        if old.id not in bindings.forward:
            if old.opaque and not (mints or self._memory.survey.used_after(old.id, context.exchange)):
                return False  # it may be a checksum
            if new.id not in bindings.reverse:
                bindings.put(self._memory.issued, old.id, (context.exchange, context.request, context.window))
                if old.id[0] == "k":
                    bindings.credit(UNCOMPARED)
        bound = bindings.pair(old.id, new.id) or (old.id, new.id) in self._memory.repeats
        return (bound or ((context.writes or renews) and self._repeated(old, new))) and bindings.credit("secrets")

    def _repeated(self, old: Tag, new: Tag) -> bool:
        """Two tokens minted for one login in the same second can coincide, on one side and not on the other."""
        bindings, issued, context = self._bindings, self._memory.issued, self._context
        if old.opaque or old.shape in ("uuid", "short", "number"):  # drawn, not computed from the time
            return False
        if old.id in bindings.forward and new.id in bindings.reverse:
            return False
        earlier = old.id if old.id in bindings.forward else bindings.reverse[new.id]
        if earlier not in issued or not context.secrets:
            return False
        (exchange, request, then), now = issued[earlier], context.window
        apart = now.now - then.now + (0 if old.id in bindings.forward else now.least - then.most)  # where it repeats
        if apart > SLACK:
            return False
        if request != context.request and all(issued.get(each, (0,))[0] != exchange for each in context.secrets):
            return False
        bindings.put(self._memory.repeats, (old.id, bindings.forward.get(old.id, new.id)), True)
        bindings.put(issued, old.id, (exchange, request, now))
        bindings.put(bindings.forward, old.id, new.id)
        bindings.put(bindings.reverse, new.id, bindings.reverse.get(new.id, old.id))
        return True


@lru_cache(maxsize=4096)
def _form(tag: Tag) -> tuple[str, int, bool]:
    """What must be the same in two tags. How a layer escapes a value is not part of it."""
    shape = "long" if tag.shape == "uuid" or tag.shape.startswith("hex") else tag.shape
    shape += " number" * ("bare" in tag.encodings)
    return shape, tag.piece[1] - tag.piece[0] if tag.piece else 0, any("base64" in each for each in tag.encodings)


def _cursors_alike(old: str, new: str) -> bool:
    """Neither a small number, a word nor a link, which would hide a page that begins in the wrong place."""
    if URL in formats_for(old) or _SMALL_NUMBER.sub("0", old) == _SMALL_NUMBER.sub("0", new):
        return False
    encoded = all(len(text) >= 6 and " " not in text and not is_plain_words(text) for text in (old, new))
    return encoded and (not (old.isdigit() or new.isdigit()) or (looks_random(old) and looks_random(new)))
