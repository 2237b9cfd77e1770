"""Secrets out, and in again.

`fill(redact(event))` is `event`, but for a Content-Length that would have given away a secret's length.
"""

import copy
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial

from samewire.bodies import escapes
from samewire.bodies.layers import CONTENT, TARGET, Splice, root, spliced
from samewire.model.errors import Unverified
from samewire.model.events import Event, Redacted, to_bytes
from samewire.model.needs import Need
from samewire.model.places import Place, name_of, selector_for
from samewire.model.tags import ESCAPED_MARK, MARK, TAG, Tag, parse_tag, tags_in, variable
from samewire.protocols import label_of
from samewire.rules import Redaction
from samewire.vault import credentials, patterns
from samewire.vault.names import is_carrier
from samewire.vault.search import Hit, Search, base64_with_secret
from samewire.vault.standins import stand_in
from samewire.vault.store import Secret, Store
from samewire.vault.tagging import outside, tagged

_PERSONAL = ("email", "phone", "card")


def _unquoted(text: str) -> str:
    """Undoes the two commonest escapes. A text that has no others can then be cleared without being decoded."""
    return text.replace('\\"', '"').replace("\\n", "\n")


def _has_tag_in_a_list(event: Event) -> bool:
    leaves = root(event, CONTENT).walk(lambda _, item: MARK not in item) if MARK in event.body else ()
    return any(MARK in leaf.value and any(isinstance(key, int) for key in leaf.place) for leaf in leaves)


class Vault:
    def __init__(self, redaction: Redaction, supplied: Mapping[str, str]) -> None:
        self._redaction = redaction
        self._store = Store(supplied)
        self._sieve = patterns.Sieve(redaction.names, bool(redaction.formats))
        self._http_only: set[str] = set()  # the names of such cookies
        self._suspect_header = lru_cache(maxsize=2048)(self._suspect_header_uncached)
        self._suspect_place = lru_cache(maxsize=2048)(self._suspect_place_uncached)

    @property
    def forgotten(self) -> int:
        return self._store.forgotten

    def needs(self) -> list[Need]:
        return [secret.need for secret in self._store.by_id.values() if secret.need]

    def snapshot(self) -> "Vault":
        twin = copy.copy(self)
        twin._store, twin._http_only = self._store.snapshot(), set(self._http_only)
        return twin

    def redact(self, event: Event, like: Redacted | None = None) -> Redacted:
        """`like` is the recorded event that this one stands for."""
        return self._redact(event, like if like and MARK in like.text() else None, again=False)

    def redact_again(self, event: Redacted) -> Redacted:
        """With what is known by now. The tags that it has stay."""
        return self._redact(event, None, again=True)

    def holds_secret(self, line: str) -> bool:
        """Might a line of a capture hold a secret that became known after it was written?"""
        views = [line]
        for codec in ("json", "json", "url", "html") if self._store.index else ():
            if (view := escapes.decode(views[-1], codec)) != views[-1]:
                views.append(view)
        return '"base64"' in line or any(map(self._holds_known, views))

    def hide(self, text: str) -> str:
        """Text that is not traffic, such as a program's output."""
        return self.redact(Event("response", 0, 0.0, "daemon", body=text)).body

    def _holds_known(self, text: str) -> bool:
        store = self._store
        if store.index.quoted and "\\" in text and any(store.index.find(_unquoted(text))):
            return True
        if store.index.spaced and "+" in text and any(store.index.find(text.replace("+", " "))):
            return True
        return bool(store.index) and (any(store.index.find(text)) or any(base64_with_secret(text, store)))

    def _suspect(self, text: str) -> bool:
        text = _unquoted(text)
        return self._sieve.suspects(text) or bool(patterns.opaque_spans(text))

    def _suspect_place_uncached(self, place: Place) -> bool:
        """A name above a list, or a label beside a list of values, can make its items secret."""
        return self._suspect(" ".join(map(str, place))) or is_carrier(name_of(place))

    def _suspect_header_uncached(self, name: str, value: str) -> bool:
        return (
            "cookie" in name.lower() or credentials.may_sign(name) or "=?" in value or self._suspect(f"{name} {value}")
        )

    def _redact(self, event: Event, like: Redacted | None, again: bool, hasty: bool = True) -> Redacted:
        """Most texts have nothing in them, and are passed without being decoded. If `hasty`, so are most list items."""
        texts = {TARGET: event.target, CONTENT: event.body}
        slots = {slot for slot, text in texts.items() if text and self._suspect(text)}
        for slot, (name, value) in enumerate(event.headers):
            texts[slot] = value
            if self._suspect_header(name, value):
                slots.add(slot)
        if like:
            marked = {name.lower() for name, value in like.headers if MARK in value}
            slots.update(slot for slot, (name, _) in enumerate(event.headers) if name.lower() in marked)
            slots.update(slot for slot, text in ((TARGET, like.target), (CONTENT, like.body)) if MARK in text)
        if not slots and not self._holds_known("\n".join(texts.values())):
            return Redacted(event)

        given, event = event, spliced(event, ())
        search = Search(event, self._redaction, self._store, self._http_only, again)
        passed: list[str] = []
        if hasty and not (like and _has_tag_in_a_list(like)):
            search.passes = partial(self._passes, passed)
        splices = []
        for slot in sorted(slots):
            if signed := self._signature(event, slot):
                splices.append(signed)
                continue
            if slot >= 0 and not again:
                event.headers[slot] = (event.headers[slot][0], credentials.opened(*event.headers[slot]))
            search.shown(root(event, slot), was_opened=slot >= 0 and event.headers[slot][1] != texts[slot])
        rest = {slot: text for slot, text in texts.items() if slot not in slots}
        self._known(search, event, rest)
        if like and search.placed_like(like):
            self._known(search, event, rest)
        if passed and self._holds_known("\n".join(passed)):
            return self._redact(given, like, again, hasty=False)
        taken = [*splices, *self._marks(event, slots)] if again else splices
        splices = [*splices, *tagged(search.hits, taken)]
        if not again:
            marks = self._marks(event, slots, re.compile(MARK))
            splices += outside([mark._replace(text=ESCAPED_MARK) for mark in marks], splices)
        redacted = spliced(event, splices)
        if redacted.body != event.body or (MARK in event.body and again):
            redacted.headers = [(name, "" if name.lower() == "content-length" else v) for name, v in redacted.headers]
        self._note_givers(search.hits, redacted)
        return Redacted(redacted)

    def _passes(self, passed: list[str], place: Place, item: str) -> bool:
        if self._suspect_place(place) or self._suspect(item):
            return False
        passed.append(item)
        return True

    def _known(self, search: Search, event: Event, rest: dict[int, str]) -> None:
        if self._holds_known("\n".join(rest.values())):
            for slot in [slot for slot, text in rest.items() if self._holds_known(text)]:
                del rest[slot]
                search.shown(root(event, slot))
        search.known()

    @staticmethod
    def _marks(event: Event, slots: Iterable[int], pattern: re.Pattern[str] = TAG) -> list[Splice]:
        texts = ((slot, root(event, slot).value) for slot in slots)
        return [Splice(slot, *found.span(), "") for slot, text in texts for found in pattern.finditer(text)]

    def _signature(self, event: Event, slot: int) -> Splice | None:
        if slot < 0 or event.kind != "request" or not credentials.may_sign(event.headers[slot][0]):
            return None
        keys = [*self._store.supplied, *self._store.given]
        signed = credentials.signed_by(event.headers[slot][1], to_bytes(event.body, event.charset), keys)
        alone = signed and len(event.headers[slot][1]) - (signed[0][1] - signed[0][0]) < 16  # `sha256=` and no more
        return Splice(slot, *signed[0], str(signed[1])) if signed and alone else None

    def _note_givers(self, hits: list[Hit], event: Event) -> None:
        new = event.sender == "peer" and event.kind != "response" and not all(hit.secret.met for hit in hits)
        written, label = ({tag.id for tag in tags_in(event.text())}, label_of(event)) if new else (set(), "")
        for hit in hits:
            secret = hit.secret
            if not secret.met and event.sender == "peer" and secret.shape not in _PERSONAL:
                self._store.given.append(secret)
                if secret.id in written:
                    secret.need = Need(variable(secret.id), selector_for(hit.leaf.place), label)
            secret.met = True

    def fill(self, event: Redacted) -> Event:
        """The event as it is to be sent. A secret that is not known here gets a stand-in, the same one each time."""
        if MARK not in (text := event.text()) and "=?" not in text and "asic " not in text:
            return event
        filled = event.copy()
        filled.target, filled.body = self._filled(event.target), self._filled(event.body)
        filled.headers = [
            (name, credentials.closed(name, value, self._filled(value, filled))) for name, value in event.headers
        ]
        return filled

    def _filled(self, text: str, signed: Event | None = None) -> str:
        if MARK not in text:
            return text
        pieces, position = [], 0
        for found in TAG.finditer(text):
            tag, (start, end) = parse_tag(found[0]), found.span()
            value = self._value(tag, signed)
            if "bare" in tag.encodings and re.fullmatch(r"-?[0-9][0-9.eE+-]*", value):
                quote = len(escapes.encode('"', tag.encodings))
                start, end = start - quote, end + quote
            pieces += [text[position:start].replace(ESCAPED_MARK, MARK), escapes.encode(value, tag.encodings)]
            position = end
        return "".join([*pieces, text[position:].replace(ESCAPED_MARK, MARK)])

    def _value(self, tag: Tag, signed: Event | None) -> str:
        secret = self._store.by_id.get(tag.id)
        if secret is None:
            if self._store.forgotten:
                raise Unverified("the candidate issued more secrets than can be kept; split the capture")
            secret = self._store.add(Secret(stand_in(tag.shape), tag.id, "long" if tag.signature else tag.shape))
        self._store.get(secret.value)  # in use, so the last to be forgotten
        if signed and tag.shape in credentials.SIGNATURE_SHAPES.values():
            return credentials.signature(secret.value, to_bytes(signed.body, signed.charset), tag.shape)
        return secret.value[slice(*tag.piece)] if tag.piece else secret.value
