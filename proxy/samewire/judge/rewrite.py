"""Turns what a peer sent into what it would send to the candidate: the same bytes, with bound values replaced."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from samewire.bodies import escapes
from samewire.bodies.layers import CONTENT, TARGET, Leaf, Splice, root, spliced
from samewire.judge.bindings import IDENTITY
from samewire.judge.kinds import is_count, kind_at, kind_named
from samewire.judge.scalars import Memory, read_name
from samewire.model.events import Event, Redacted
from samewire.model.places import name_of
from samewire.model.tags import Tag, parse_tag, tags_in
from samewire.model.times import DAY, TIME_PATTERN, parse_epoch, parse_time, written_like
from samewire.rules import Scope

_TIME = re.compile(TIME_PATTERN)
_MAY_HOLD_TIME = re.compile(r"\d\d(?::|%3[aA])\d\d|(?<![0-9A-Za-z])[1-3]\d{9}")
_CONDITIONS = ("if-match", "if-none-match", "if-range")
# A time in these that is older than the recording is a `Last-Modified`, and no reading of the client's clock.
_VALIDATORS = tuple(("header", name) for name in ("if-modified-since", "if-unmodified-since", "if-range"))
_NEVER_CARRY = re.compile(r"accept.*|content-(?:type|length|encoding)|host|user-agent|connection|authorization|cookie")
_ENTITY = re.compile(r'"([^"]*)"|^([^",]+)$')
_RPC_ID = ("body", "id")


@dataclass
class Rewriting:
    """Of one event."""

    memory: Memory
    scope: Scope
    topic: str
    now: float  # by the replay's clock
    owed_by: int = 0  # the first step at which the candidate did not give a value that the event needs
    brought: list[Tag] = field(default_factory=list)  # the secrets that a peer is the first to send

    def of(self, event: Redacted) -> Redacted:
        bindings, origins = self.memory.bindings, self.memory.origins
        searching = bindings.words or bindings.echoes or self.memory.carries
        texts = [(TARGET, event.target), (CONTENT, event.body)]
        texts += [
            (at, value) for at, (name, value) in enumerate(event.headers) if not _NEVER_CARRY.fullmatch(name.lower())
        ]
        slots = [slot for slot, text in texts if text and (searching or _MAY_HOLD_TIME.search(text))]
        live = spliced(
            event, [each for slot in slots for leaf in root(event, slot).walk() for each in self._splices(leaf, event)]
        )
        live.target, live.body = (origins.live(self._identities(text)) for text in (live.target, live.body))
        headers = []
        for name, value in live.headers:
            if name.lower() == "cookie" and not (value := self._cookies(value)):
                continue
            headers.append((name, origins.live(self._identities(value))))
        live.headers, live.time, live.line = headers, self.now, 0
        bindings.commit()
        return Redacted(live)

    def _cookies(self, header: str) -> str:
        """A cookie that the candidate never set is left out, as a browser would."""
        kept = []
        for cookie in header.split(";"):
            name, equals, value = cookie.partition("=")
            if not any(tag.id in self.memory.bindings.owed for tag in tags_in(value)):
                kept.append(self.memory.origins.cookie_name(name) + equals + value)
        return ";".join(kept).strip()

    def _identities(self, text: str) -> str:
        return IDENTITY.sub(self._identity, text) if len(text) > 15 else text

    def _identity(self, found: re.Match[str]) -> str:
        tag = parse_tag(found[0]) if found[0][0] == "<" else None
        bindings, key = self.memory.bindings, tag.id if tag else found[0]
        if key not in bindings.forward and key not in bindings.owed and bindings.pair(key, key) and tag:
            self.brought.append(tag)
        live = self._live(key)
        if tag:
            return str(tag._replace(id=live))
        return live if len(live) == len(key) or live[0] != "<" else found[0]

    def _live(self, key: str) -> str:
        bindings = self.memory.bindings
        if key not in bindings.forward and key in bindings.owed:
            self.owed_by = min(self.owed_by or bindings.owed[key], bindings.owed[key])
        return bindings.forward.get(key, key)

    def _splices(self, leaf: Leaf, event: Event) -> Iterator[Splice]:
        reached = 0
        for (start, end), value in sorted(self._edits(leaf, event), key=lambda edit: (edit[0][0], -edit[0][1])):
            if start >= reached:
                reached = end
                if value != leaf.value[start:end]:
                    first, last, spellings = leaf.locate(start, end)
                    if tags := tags_in(value):  # the vault spells it
                        yield Splice(leaf.slot, first, last, str(tags[0]._replace(encodings=spellings)))
                    else:
                        yield Splice(leaf.slot, first, last, escapes.encode(value, spellings))

    def _edits(self, leaf: Leaf, event: Event) -> Iterator[tuple[tuple[int, int], str]]:
        """Of two that begin at the same point the longer wins, and then the earlier."""
        bindings, text, whole = self.memory.bindings, leaf.value, (0, len(leaf.value))
        if self.memory.carries and not leaf.key:
            yield from self._carried(leaf, event)
        if (leaf.place[1:2] and leaf.place[1] in _CONDITIONS) or read_name(leaf.name).etag:
            for found in _ENTITY.finditer(text):
                group = found.lastindex or 0
                yield found.span(group), bindings.echoes.get(f"etag\0{found[group]}", found[group])
        for start, end in bindings.words_in(text):
            word = text[start:end]
            yield (start, end), bindings.echoes[word] if word in bindings.echoes else self._live(word)
        if event.kind == "response":
            return  # a dependency's times are its own
        for found in _TIME.finditer(text) if ":" in text else ():
            moment = parse_time(found[0])
            if moment and not (leaf.place in _VALIDATORS and self.memory.clock.precedes(moment.seconds)):
                yield found.span(), self._reading(found[0], moment.seconds, event)
        if (moment := parse_epoch(text)) and read_name(name_of(leaf.place)).time:
            yield whole, self._reading(text, moment.seconds, event)

    def _reading(self, text: str, seconds: float, event: Event) -> str:
        moved = self.memory.clock.reading(seconds, event.time, self.now)
        if moved is None and text not in self.memory.bindings.echoes and seconds > DAY:
            self.memory.chosen_times.add(seconds)
        return (moved and written_like(text, moved)) or text

    def _carried(self, leaf: Leaf, event: Event) -> Iterator[tuple[tuple[int, int], str]]:
        kinds, text = self.memory.kinds, leaf.value
        rule = self.scope.carry_at(leaf.place, request=True)
        verb = rule and rule.verb("carry")
        kind = kind_named(verb.argument) if verb and verb.argument else kind_at(leaf.place, self.topic)
        spans = [(span, named or kind) for span, named in kinds.in_text(text) if named or verb]
        if verb or re.fullmatch(r"[\d, ]+|\d+\.[a-z]+", text):  # `7,8` or `7.json`
            spans += [(found.span(), kind) for found in re.finditer(r"(?<![\w.-])\d+(?![\w-]|\.\d)", text)]
        if leaf.place == _RPC_ID and '"jsonrpc"' in event.body:
            return
        if not verb and leaf.codec == "bare" and is_count(leaf.place):
            return
        for (start, end), each in [((0, len(text)), kind), *spans]:
            key = kinds.key(each, text[start:end])
            if (live := self._live(key)) != key or key in self.memory.bindings.forward:
                if rule:
                    self.memory.bindings.credit(rule)
                yield (start, end), live.partition("\0")[2]
