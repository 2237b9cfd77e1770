"""Collects the hits of one event, and makes each value known to the store as it is found."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple
from urllib.parse import unquote

from samewire.bodies import escapes
from samewire.bodies.layers import Field
from samewire.model.lazy import regex
from samewire.model.places import words_of
from samewire.model.shapes import UUID_PATTERN
from samewire.model.tags import TAG
from samewire.vault import looks
from samewire.vault.find import known, names
from samewire.vault.find.hits import FoundBy, Hit
from samewire.vault.find.memory import Memory
from samewire.vault.looks import Span
from samewire.vault.store import spellings
from samewire.vault.store.secrets import Secret, Strength
from samewire.vault.store.spellings import form_of
from samewire.vault.store.wrapped import Wrapped

_RANDOM_UUID = regex(rf"(?=.{{14}}4){UUID_PATTERN}")  # other versions are made from a time or a name
_PASSWORD_NAME = regex(r"pass|pwd|psw|(?:^|_)pw(?:_|$)")


class Opacity(Enum):
    """What it means in some place that a value is opaque."""

    SECRET = auto()
    SECRET_IF_MET = auto()  # in a client's body: replay must send an upload as it was, but not a token that was issued
    NOTHING = auto()


class _Opaque(NamedTuple):
    field: Field
    span: Span
    opacity: Opacity
    role: names.Role


class Findings:
    """The hits so far, and the fields that were opened to find them."""

    def __init__(self, memory: Memory, again: bool, stays_readable: Callable[[Field, Span, str], bool]) -> None:
        """`again` says that the event was redacted before, so that what looks like a tag is one."""
        self._memory, self._store, self._again = memory, memory.store, again
        self._stays_readable = stays_readable
        self.hits: list[Hit] = []
        self.fields: list[Field] = []  # of every layer
        self.innermost: list[Field] = []
        self.runs: dict[Field, list[Span]] = {}  # of the fields for which they are known already
        self.wrapped: list[tuple[Field, Wrapped]] = []  # base64 with a secret in it; each text is redacted
        self._opaque: list[_Opaque] = []

    def add_innermost(self, field: Field) -> None:
        self.fields.append(field)
        self.innermost.append(field)

    def add_named(
        self, field: Field, span: Span, name: str, codec: str = "", shape: str = "", found_by: FoundBy = FoundBy.NAMED
    ) -> bool:
        """Adds a span that its name or format makes secret. `codec` says how it is escaped within the field.

        Returns False if the span stays readable because the capture shows it.
        """
        raw = field.value[span[0] : span[1]]
        value = escapes.decode(raw, codec)
        if looks.is_never_secret(value) or (self._again and TAG.search(value)):
            return True
        if len(value) == 1 and name.lower().endswith("accesskey"):  # a page's keyboard shortcut
            return True
        if found_by is not FoundBy.PLACE and not self._is_known(value) and self._stays_readable(field, span, name):
            return False
        secret = self._secret_for(value, name, shape)
        spelling = form_of(secret.value, value), escapes.spelling(value, raw, codec)
        self.hits.append(Hit(field, span, secret, found_by, None, spelling, name))
        return True

    def _is_known(self, value: str) -> bool:
        secret = self._store.get(value)
        return secret is not None and not secret.opaque

    def _secret_for(self, value: str, name: str, shape: str) -> Secret:
        secret = self._store.get(value) or self._store.get(spellings.in_other_case(value))
        if secret:
            return self._store.learn(secret.value, Strength.STRONG) if secret.opaque else secret
        return self._store.learn(value, _strength_of(value, name, shape), shape=shape)

    def add_cookie(self, cookie: Field) -> None:
        """A cookie goes back as it came, but its value may also travel unescaped, as in `X-XSRF-TOKEN`."""
        span, unescaped = (0, len(cookie.value)), unquote(cookie.value, errors="surrogateescape")
        if unescaped == cookie.value:
            self.add_named(cookie, span, cookie.name)
        elif self._store.get(unescaped) and not self._store.get(cookie.value):
            self.add_named(cookie, span, cookie.name, "url")
        else:
            self.add_named(cookie, span, cookie.name)
            if secret := self._store.get(cookie.value):
                self._store.add_form(unescaped, secret)

    def add_opaque(self, field: Field, opacity: Opacity) -> None:
        """Notes the opaque values in a field. They wait for `settle_opaque`, as a later field may name one an id."""
        for start, end in looks.opaque_spans(field.value):
            role = names.role_of(field, (start, end))
            if role is names.Role.ID:
                self._memory.note_id(field.value[start:end])
            self._opaque.append(_Opaque(field, (start, end), opacity, role))

    def settle_opaque(self, is_plain_in_capture: Callable[[str], bool]) -> None:
        """Adds a hit for each opaque value that is no id. One that has had a tag keeps it, so that it is carried."""
        for field, span, opacity, role in self._opaque:
            value = field.value[span[0] : span[1]]
            if is_plain_in_capture(value):
                self._memory.note_id(value)
            elif self._again and opacity is Opacity.SECRET_IF_MET:
                continue  # a later echo does not make an upload a secret: replay must send the same bytes
            elif secret := self._store.get(value):
                self.hits.append(Hit(field, span, secret, FoundBy.OPAQUE, None, (form_of(secret.value, value),)))
            elif value in self._memory.ids:
                if role is names.Role.CREDENTIAL:
                    self.add_named(field, span, "token")  # so the clean-up also hides it where it stood as an id
            elif opacity is Opacity.SECRET:
                self.hits.append(
                    Hit(field, span, self._store.learn(value, Strength.STRONG, opaque=True), FoundBy.OPAQUE)
                )

    def add_known(self, short_secrets: list[Secret]) -> None:
        """Adds every occurrence of a secret that was met before, in the fields that were opened."""
        for secret in short_secrets:
            for field in self.innermost:
                self.hits += known.echoes(field, secret)
        if not self._store.index:
            return
        shortest = self._store.index.shortest
        hidden = {hit.field for hit in self.hits if hit.found_by <= FoundBy.PLACE and _room_beside(hit) < shortest}
        innermost = set(self.innermost)
        for field in self.fields:
            if len(field.value) >= shortest and field not in hidden:
                self.hits += known.occurrences(field, self._store, self.runs.get(field))
                if field in innermost:
                    self.hits += known.encoded_occurrences(field, self._store)


def _room_beside(hit: Hit) -> int:
    """Returns how much of a hit's field is left for another secret. Of `Bearer ` before a token, that is too little."""
    return len(hit.field.value) - (hit.span[1] - hit.span[0])


def _strength_of(value: str, name: str, shape: str) -> Strength:
    words = words_of(name)
    if _PASSWORD_NAME.search(words):
        is_code = value.isdigit() and "word" not in words  # a server wants a passcode at just its length
        return Strength.WEAK if is_code else Strength.PASSWORD
    if shape or "pin" in words:
        return Strength.WEAK
    return Strength.STRONG if looks.opaque_spans(value) or _RANDOM_UUID.fullmatch(value) else Strength.WEAK
