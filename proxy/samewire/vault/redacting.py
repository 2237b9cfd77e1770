"""Redacts one event.

The secrets that show themselves by name, format or opacity come first. With these known, every other occurrence is
found. At replay, last of all comes whatever stands where the capture has a tag.
"""

import re
from functools import cached_property

from samewire.events import Event, Request
from samewire.events.texts import CONTENT, TARGET, Splice, root, spliced
from samewire.model.lazy import regex
from samewire.model.literals import holds
from samewire.model.tags import ESCAPED_MARK, MARK, TAG
from samewire.model.text import to_bytes
from samewire.vault import credentials, looks, signatures
from samewire.vault.assets import is_asset
from samewire.vault.findings import FoundSecrets
from samewire.vault.hits import Hit, outside, splices_for
from samewire.vault.memory import Memory
from samewire.vault.placement import Placement, slots_that_lack_tags
from samewire.vault.screen import Screen
from samewire.vault.search import Search
from samewire.vault.spellings import unescaped

_MARK = regex(MARK)
_MOST_PASSES = 5


class EventRedaction:
    """The work on one event. It has no trailers: the caller has put them after the headers."""

    def __init__(self, memory: Memory, event: Event, like: Event | None, again: bool) -> None:
        """`like` is the recorded event that this one stands for. `again` says that it was redacted before."""
        self._memory, self._like, self._again = memory, like, again
        self._event = event if again else _with_opened_headers(event)
        self._short_secrets = [] if again else memory.short_secrets_for(event)
        self._screen = Screen(memory, [secret.value for secret in self._short_secrets], event.sender == "peer")
        if memory.path_names.name_for(event):
            self._screen.open_slots.add(CONTENT)
        self._is_asset = bool(event.body) and memory.redaction.edition >= 2 and is_asset(event)
        self._is_marked = MARK in self._event.head_text() or holds(self._event.body, MARK)
        self._placed_slots: set[int] = set()
        self.hits: list[Hit] = []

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
        findings = FoundSecrets(self._memory, self._again)
        search = Search(self._event, self._memory, self._screen, findings)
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
        self.hits = findings.hits
        return spliced(self._event, self._splices(slots, signed))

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
        if slot < 0 or self._event.kind != "request" or not signatures.may_sign(self._event.headers[slot][0]):
            return None
        keys = [*self._memory.store.supplied, *self._memory.brought]
        body = to_bytes(self._event.body, self._event.charset)
        signed = signatures.signed_by(self._event.headers[slot][1], body, keys)
        return Splice(slot, *signed[0], str(signed[1])) if signed else None

    def _is_plain_in_capture(self, value: str) -> bool:
        """The recorder may have learned from a request that an opaque value is an id, and replay redacts no request."""
        return self._like is not None and self._memory.redaction.edition >= 2 and value in self._recorded_opaque_values

    @cached_property
    def _recorded_opaque_values(self) -> set[str]:
        text = unescaped(TAG.sub(" ", self._like.text())) if self._like else ""
        return {text[start:end] for start, end in looks.opaque_spans(text)}

    def _splices(self, slots: list[int], signed: list[Splice]) -> list[Splice]:
        """The tags of an event that was redacted before stay. Other traffic that says `REDACTED:` is escaped."""
        tags = splices_for(self.hits)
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
    return event.replace(headers=tuple((name, credentials.opened(name, value)) for name, value in event.headers))


def _without_content_length(event: Event) -> Event:
    """The length of the body would give away the length of a secret in it."""
    headers = [(name, "" if name.lower() == "content-length" else value) for name, value in event.headers]
    return event.replace(headers=tuple(headers))
