"""Collects the hits of one event, and makes each value known to the store as it is found."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple
from urllib.parse import unquote

from samewire.bodies import escapes
from samewire.bodies.layers import Leaf
from samewire.model.lazy import regex
from samewire.model.places import words_of
from samewire.model.shapes import UUID_PATTERN
from samewire.model.tags import TAG
from samewire.vault import ids, known, looks, spellings
from samewire.vault.hits import FoundBy, Hit
from samewire.vault.index import SHORTEST
from samewire.vault.looks import Span
from samewire.vault.memory import Memory
from samewire.vault.store import Secret, Strength

_RANDOM_UUID = regex(rf"(?=.{{14}}4){UUID_PATTERN}")  # other versions are made from a time or a name
_PASSWORD_NAME = regex(r"pass|pwd|psw|(?:^|_)pw(?:_|$)")


class Opacity(Enum):
    """What it means in some place that a value is opaque."""

    SECRET = auto()
    SECRET_IF_MET = auto()  # in a client's body: replay must send an upload as it was, but not a token that was issued
    NOTHING = auto()


class _Opaque(NamedTuple):
    leaf: Leaf
    span: Span
    opacity: Opacity
    role: ids.Role


class FoundSecrets:
    """The hits so far, and the leaves that were opened to find them."""

    def __init__(self, memory: Memory, again: bool) -> None:
        """`again` says that the event was redacted before, so that what looks like a tag is one."""
        self._memory, self._store, self._again = memory, memory.store, again
        self.hits: list[Hit] = []
        self.leaves: list[Leaf] = []  # of every layer
        self.innermost: list[Leaf] = []
        self.runs: dict[Leaf, list[Span]] = {}  # of the leaves for which they are known already
        self._opaque: list[_Opaque] = []

    def add_innermost(self, leaf: Leaf) -> None:
        self.leaves.append(leaf)
        self.innermost.append(leaf)

    def add_named(
        self, leaf: Leaf, span: Span, name: str, codec: str = "", shape: str = "", evidence: FoundBy = FoundBy.NAMED
    ) -> None:
        """Adds a span that its name or format makes secret. `codec` says how it is escaped within the leaf."""
        raw = leaf.value[span[0] : span[1]]
        value = escapes.decode(raw, codec)
        if looks.is_never_secret(value) or (self._again and TAG.search(value)):
            return
        secret = self._secret_for(value, name, shape)
        spelling = spellings.form_of(secret.value, value), escapes.spelling(value, raw, codec)
        self.hits.append(Hit(leaf, span, secret, evidence, None, spelling))

    def _secret_for(self, value: str, name: str, shape: str) -> Secret:
        secret = self._store.get(value)
        if secret is None and self._memory.redaction.edition >= 2:
            secret = self._store.get(spellings.in_other_case(value))
        if secret:
            return self._store.learn(secret.value, Strength.STRONG) if secret.opaque else secret
        return self._store.learn(value, _strength_of(value, name, shape), shape=shape)

    def add_cookie(self, cookie: Leaf) -> None:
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

    def add_opaque(self, leaf: Leaf, opacity: Opacity) -> None:
        """Notes the opaque values in a leaf. They wait for `settle_opaque`, because a later leaf may name one an id."""
        for start, end in looks.opaque_spans(leaf.value):
            role = ids.role_of(leaf, (start, end)) if self._memory.redaction.edition >= 2 else ids.Role.UNKNOWN
            if role is ids.Role.ID:
                self._memory.ids.add(leaf.value[start:end])
            self._opaque.append(_Opaque(leaf, (start, end), opacity, role))

    def settle_opaque(self, is_plain_in_capture: Callable[[str], bool]) -> None:
        """Adds a hit for each opaque value that is no id. One that has had a tag keeps it, so that it is carried."""
        for leaf, span, opacity, role in self._opaque:
            value = leaf.value[span[0] : span[1]]
            if is_plain_in_capture(value):
                self._memory.ids.add(value)
            elif self._again and opacity is Opacity.SECRET_IF_MET:
                continue  # a later echo does not make an upload a secret: replay must send the same bytes
            elif secret := self._store.get(value):
                self.hits.append(
                    Hit(leaf, span, secret, FoundBy.OPAQUE, None, (spellings.form_of(secret.value, value),))
                )
            elif value in self._memory.ids:
                if role is ids.Role.CREDENTIAL:
                    self.add_named(leaf, span, "token")  # so the clean-up also hides it where it stood as an id
            elif opacity is Opacity.SECRET:
                self.hits.append(
                    Hit(leaf, span, self._store.learn(value, Strength.STRONG, opaque=True), FoundBy.OPAQUE)
                )

    def add_known(self, short_secrets: list[Secret]) -> None:
        """Adds every occurrence of a secret that was met before, in the leaves that were opened."""
        for secret in short_secrets:
            for leaf in self.innermost:
                self.hits += known.echoes(leaf, secret)
        if not self._store.index:
            return
        hidden = {hit.leaf for hit in self.hits if hit.evidence is FoundBy.NAMED and _leaves_no_room(hit)}
        innermost = set(self.innermost)
        for leaf in self.leaves:
            if len(leaf.value) >= SHORTEST and leaf not in hidden:
                self.hits += known.occurrences(leaf, self._store, self.runs.get(leaf))
                if leaf in innermost:
                    self.hits += known.encoded_occurrences(leaf, self._store)


def _leaves_no_room(hit: Hit) -> bool:
    """Says that too little of a hit's leaf is left to hold another secret, as with `Bearer ` before a token."""
    return len(hit.leaf.value) - (hit.span[1] - hit.span[0]) < SHORTEST


def _strength_of(value: str, name: str, shape: str) -> Strength:
    words = words_of(name)
    if _PASSWORD_NAME.search(words):
        is_code = value.isdigit() and "word" not in words  # a server wants a passcode at just its length
        return Strength.WEAK if is_code else Strength.PASSWORD
    if shape or "pin" in words:
        return Strength.WEAK
    return Strength.STRONG if looks.opaque_spans(value) or _RANDOM_UUID.fullmatch(value) else Strength.WEAK
