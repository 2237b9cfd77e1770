"""Redacts one event.

The secrets that show themselves by name, format or opacity come first. With these known, every other occurrence is
found. At replay, last of all comes whatever stands where the capture has a tag.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from samewire.bodies.frames import COMMAND_LENGTH
from samewire.bodies.layers import Field
from samewire.events import Event, Message, Request
from samewire.events.pieces import CUT_TAG, Joiner, Piece
from samewire.events.texts import CONTENT, TARGET, Splice, root, spliced
from samewire.model.lazy import regex
from samewire.model.literals import holds
from samewire.model.places import name_of
from samewire.model.shapes import looks_random
from samewire.model.tags import ESCAPED_MARK, MARK, TAG, tags_in
from samewire.model.text import to_bytes
from samewire.vault import looks
from samewire.vault.find import formats, headers, names
from samewire.vault.find.assets import is_asset
from samewire.vault.find.findings import Findings
from samewire.vault.find.hits import FoundBy, Hit
from samewire.vault.find.memory import Memory
from samewire.vault.find.readable import RecordedTags
from samewire.vault.find.screen import Screen
from samewire.vault.find.search import Search
from samewire.vault.store.index import Found
from samewire.vault.store.secrets import Strength
from samewire.vault.store.spellings import unescaped
from samewire.vault.tag.placement import Placement, slots_that_lack_tags
from samewire.vault.tag.splices import outside, splices_for, with_base64

_MARK = regex(MARK)
_MOST_PASSES = 5
_MOST_STREAMS = 1000
_LONGEST_CUT, _LONGEST_PHRASE = 4096, 64  # characters of a secret in earlier pieces, and before its last space

_GUESSED = (FoundBy.OPAQUE, FoundBy.NAMED_AND_RANDOM)
_RULE_NAME = regex(r"[A-Za-z][\w-]{0,60}", re.ASCII)
_USED_ONCE = regex(r"state|nonce|code_challenge")  # a client draws these, so any value will do


class EventRedaction:
    """The work on one event. It has no trailers: the caller has put them after the headers."""

    def __init__(self, memory: Memory, event: Event, like: Event | None, again: bool) -> None:
        """`like` is the recorded event that this one stands for. `again` says that it was redacted before."""
        if like and like.kind == "message":  # the live text may be cut elsewhere
            like = like.replace(body=CUT_TAG.sub("", like.body))
        self._memory, self._like, self._again = memory, like, again
        self._event = event if again else _with_opened_headers(event)
        self._short_secrets = [] if again else memory.short_secrets_for(event)
        self._screen = Screen(memory, [secret.value for secret in self._short_secrets], event.sender == "peer")
        if memory.path_names.get(event.exchange) or event.kind == "row":  # a column also goes by its table's name
            self._screen.open_slots.add(CONTENT)
        memory.unnamed.note(event)
        if memory.unnamed.is_login(event) or memory.unnamed.may_hold_secret(event.body):
            self._screen.open_slots.add(CONTENT)
        if event.sender == "peer" and memory.password_fields:
            slots = (slot for slot in (TARGET, CONTENT) if memory.password_fields.named_in(root(event, slot)))
            self._screen.open_slots.update(slots)
        self._is_asset = bool(event.body) and is_asset(event)
        self._is_marked = MARK in self._event.head_text() or holds(self._event.body, MARK)
        self._placed_slots: set[int] = set()
        self._recorded_tags = RecordedTags(self._event, like) if like else None
        self.hits: list[Hit] = []
        self.values_read: list[Field] = []
        self._hits_in_base64: list[Hit] = []
        is_streamed = isinstance(event, Message) and event.exchange >= 0 and not event.packed
        self._hits_across_pieces = list(self._across_pieces()) if is_streamed else []

    def run(self) -> Event:
        """Returns the redacted event. Mostly one pass is enough; each further one decodes more of the event."""
        for _ in range(_MOST_PASSES):
            redacted = self._one_pass()
            if not self._screen.open_for_known_secrets() and not self._open_for_recorded_tags(redacted):
                break
        if redacted.body != self._event.body or (self._again and MARK in redacted.body):
            return _without_content_length(redacted)
        return redacted

    def _open_for_recorded_tags(self, redacted: Event) -> bool:
        if self._like is None or self._placed_slots:
            return False
        self._placed_slots = slots_that_lack_tags(redacted, self._like)
        self._screen.open_slots |= self._placed_slots
        return bool(self._placed_slots)

    def _one_pass(self) -> Event:
        slots = self._wanted_slots()
        if not slots:
            return self._event
        findings = Findings(self._memory, self._again, self._stays_readable)
        search = Search(self._event, self._memory, self._screen, findings, self._redact_base64)
        findings.hits += self._hits_across_pieces
        signed = []
        for slot in slots:
            if signature := self._signature(slot):
                signed.append(signature)
            elif slot == CONTENT and self._is_asset:
                search.in_asset(root(self._event, slot))
            else:
                search.in_root(root(self._event, slot))
        findings.settle_opaque(self._is_plain_in_capture)
        findings.add_known(self._short_secrets)
        if self._like and self._placed_slots:
            Placement(findings, self._memory.store).add_like(self._like, self._placed_slots)
            findings.add_known([])
        self.hits, self.values_read = findings.hits + self._hits_in_base64, findings.fields
        return spliced(self._event, self._splices(slots, signed, findings))

    def _across_pieces(self) -> Iterator[Hit]:
        """Yields the known secrets and the tokens that began in earlier pieces of a streamed text."""
        event, store = self._event, self._memory.store
        piece, key = Piece(event, is_answer=False), (event.exchange, event.sender, self._again)
        joiner, earlier = self._memory.streamed_texts.get(key) or (Joiner(set()), {})
        self._memory.streamed_texts.put(key, (joiner, earlier), _MOST_STREAMS)
        joiner.learn_from(piece)
        for field in (root(event, CONTENT).inner(span) for span in piece.spans if span.place in piece.texts):
            text = earlier.get(piece.indexes + field.place, "")[-_LONGEST_CUT:] + field.value
            cut = len(text) - len(field.value)
            earlier[piece.indexes + field.place] = text[max(text.rfind(" ") - _LONGEST_PHRASE, 0) :]
            tokens = (it.span for it in formats.in_text(text) if it.name == "token" and piece.kind in joiner.kinds)
            for start, end, value, offset in [*store.index.find(text), *(Found(a, b, text[a:b]) for a, b in tokens)]:
                if start < cut < end and not self._stays_readable(field, (0, end - cut), "token"):
                    self._screen.open_slots.add(CONTENT)
                    secret = store.learn(value, Strength.WEAK)
                    is_sent = event.sender == "peer" and secret in store.supplied  # replay must send just the rest
                    rest = (offset + cut - start, offset + end - start) if is_sent else None
                    yield Hit(field, (0, end - cut), secret, FoundBy.NAMED, rest, (f"cut{cut - start}",), "token")

    def _redact_base64(self, text: str) -> str:
        """Redacts a text that stood in base64 like a message of the same sender, in no exchange."""
        message = Message(-1, self._event.time, self._event.sender, body=text)
        work = EventRedaction(self._memory, message, None, self._again)
        redacted = work.run()
        self._hits_in_base64 += work.hits
        return redacted.body if work.hits else ""

    def _wanted_slots(self) -> list[int]:
        event, screen = self._event, self._screen
        slots = []
        if isinstance(event, Request) and (TARGET in screen.open_slots or screen.wants(("query",), event.target)):
            slots.append(TARGET)
        if event.body and (CONTENT in screen.open_slots or self._is_asset or screen.wants_body(root(event, CONTENT))):
            slots.append(CONTENT)
        for slot, (name, value) in enumerate(event.headers):
            if slot in screen.open_slots or screen.wants_header(name, value):
                slots.append(slot)
        return slots

    def _signature(self, slot: int) -> Splice | None:
        """Returns the tag for a header that holds the HMAC of the request's body under a known key."""
        if slot < 0 or self._event.kind != "request" or not names.may_sign(self._event.headers[slot][0]):
            return None
        keys = [*self._memory.store.supplied, *self._memory.brought]
        body = to_bytes(self._event.body, self._event.charset)
        signed = headers.signed_by(self._event.headers[slot][1], body, keys)
        return Splice(slot, *signed[0], str(signed[1])) if signed else None

    def _stays_readable(self, field: Field, span: looks.Span, name: str) -> bool:
        """Says that the capture shows such a value in plain. It is searched for that only if it has no tag here."""
        is_traffic = self._event.exchange >= 0 or self._like is not None
        if not self._memory.readable or self._event.sender != "daemon" or not is_traffic:
            return False
        if self._recorded_tags and self._recorded_tags.has_one_for(field, span):
            return False
        return self._memory.readable().covers(field, span, name)

    def _is_plain_in_capture(self, value: str) -> bool:
        """The recorder may have learned from a request that an opaque value is an id, and replay redacts no request."""
        return self._like is not None and value in self._recorded_opaque_values

    @cached_property
    def _recorded_opaque_values(self) -> set[str]:
        text = unescaped(TAG.sub(" ", self._like.text())) if self._like else ""
        return {text[start:end] for start, end in looks.opaque_spans(text)}

    def _splices(self, slots: list[int], signed: list[Splice], findings: Findings) -> list[Splice]:
        """The tags of an event that was redacted before stay. Other traffic that says `REDACTED:` is escaped."""
        for hit in self.hits:
            if not hit.secret.met and self._event.sender == "daemon":
                hit.secret.note_as_issued()
        tags = splices_for(findings.hits)
        if findings.wrapped:
            tags = with_base64(tags, findings.wrapped)
        if self._again:
            return signed + outside(tags, self._matches(slots, TAG, ""))
        return signed + tags + outside(self._matches(slots, _MARK, ESCAPED_MARK), signed + tags)

    def _matches(self, slots: list[int], pattern: re.Pattern[str], replacement: str) -> list[Splice]:
        if not self._is_marked:
            return []
        texts = [(slot, root(self._event, slot).value) for slot in slots]
        return [Splice(slot, *found.span(), replacement) for slot, text in texts for found in pattern.finditer(text)]


def _with_opened_headers(event: Event) -> Event:
    if not any("=?" in value or value[:6].lower() == "basic " for _, value in event.headers):
        return event
    return event.replace(headers=tuple((name, headers.opened(name, value)) for name, value in event.headers))


def _without_content_length(event: Event) -> Event:
    """The length of the body would give away the length of a secret in it."""
    headers = [(name, "" if name.lower() == "content-length" else value) for name, value in event.headers]
    has_nul = "\0" in event.body[-2:] or "\\u0000" in event.body[-8:]
    return event.replace(headers=tuple(headers), body=COMMAND_LENGTH.sub(r"\1", event.body) if has_nul else event.body)


def note_first_uses(hits: list[Hit], redacted: Event, memory: Memory) -> None:
    """Marks the secrets of an event as met. Those that a peer is the first to send may call for a `keep` rule."""
    first_uses = []
    for hit in sorted(hits, key=lambda hit: hit.found_by):
        if not hit.secret.met and redacted.sender == "peer" and hit.secret.shape not in formats.PERSONAL_SHAPES:
            memory.brought.append(hit.secret)
            first_uses.append(hit)
        hit.secret.met = True
    if not first_uses or redacted.kind == "response":
        return
    written = {tag.id for tag in tags_in(redacted.text())}  # a hit inside a wider one has no tag
    for hit in first_uses:
        if hit.secret.id in written and hit.found_by in _GUESSED and (rule := _keep_rule(hit)):
            memory.note_keep_rule(rule)


def _keep_rule(hit: Hit) -> str:
    """Returns the line of a redaction file that would keep a hit's value readable, or an empty text if none can."""
    place = hit.field.place
    name = name_of(place[:-1]) if hit.field.name in ("#segment", "#text") else hit.field.name
    if hit.field.key or not _RULE_NAME.fullmatch(name) or _USED_ONCE.fullmatch(name):
        return ""
    if len(name) > 12 and looks_random(name):
        return ""  # the path segment before it is itself an id, or a secret
    if place[0] in ("header", "query") and len(place) <= 3 and str(place[1]).lower() == name.lower():
        return f"{place[0]} {name}: keep"
    return f"$..['{name}']: keep" if name in ("status", "body") else f"{name}: keep"
