"""Holds the secrets that were met so far, with their ids. The same value always has the same id, and memory is bounded.

An id is the name that the operator gave; or for an opaque value a plain digest (`h...`), which replay can test for
equality; or else a digest under a key that dies with this process (`k...`), so that no guess can be checked.
"""

import copy
import hashlib
import re
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from samewire.model.alphabets import alphabet_of
from samewire.model.errors import Unverified
from samewire.model.randomness import prefix_of, repeats_in
from samewire.model.shapes import is_plain_words, shape_of
from samewire.model.tags import VARIABLE_PREFIX, Tag, is_keyed
from samewire.model.text import to_bytes
from samewire.vault import cards
from samewire.vault.looks import opaque_spans
from samewire.vault.store import spellings
from samewire.vault.store.index import Index
from samewire.vault.store.latest import Latest

MAX_SECRETS = 50_000
MAX_OPAQUE = 100_000
MAX_CHARACTERS = 128 << 20  # enough for that many JWTs of 2.5 KB
MAX_OPAQUE_CHARACTERS = 32 << 20
_SHORTEST_AFTER_A_PREFIX = 12  # characters, which must stay too many to guess
_MAX_WRAPPED = 500
_LONGEST_WRAPPED = 64 << 10

# A password's length is stored as the next of these. They lie just under the limits that password policies set.
_ROUNDED_LENGTHS = (5, 7, 11, 15, 20, 30, 45, 64, 96, 128)


class Strength(Enum):
    """How hard a secret is to guess, which decides what its tag may tell."""

    STRONG = auto()  # its id is a plain digest
    WEAK = auto()  # its id is a digest under the key
    PASSWORD = auto()  # its length is rounded too


@dataclass(slots=True)
class Secret:
    """A plain value, and what its tags say about it."""

    value: str
    id: str
    shape: str
    opaque: bool = False  # nothing but its looks has said that it is secret
    alphabet: str = ""
    length: int = 0
    met: bool = False  # whether an event has held it
    is_password: bool = False
    prefix: str = ""
    repeats: int | None = None

    def tag(self, piece: tuple[int, int] | None = None, encodings: tuple[str, ...] = ()) -> Tag:
        if self.shape == "card" and cards.NUMBER.fullmatch(self.value):
            encodings = (cards.mask_of(self.value), *encodings)
        return Tag(
            self.id, self.shape, self.opaque, piece, encodings, self.alphabet, self.length, self.prefix, self.repeats
        )

    def note_as_issued(self) -> None:
        """Lets the tags of a secret that the daemon made tell if it is all zeros, say, or begins with `sk_test_`."""
        if self.is_password or not self.alphabet:
            return
        prefix, repeats = prefix_of(self.value), repeats_in(self.value)
        rest = self.value.removeprefix(prefix)
        if len(rest) >= _SHORTEST_AFTER_A_PREFIX and not is_plain_words(rest):  # or it would be part of a passphrase
            self.prefix = prefix
        self.repeats = repeats if repeats or is_keyed(self.id) else None


def supplied_secrets(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the secrets that the environment supplies, by id.

    A CI system gives an empty value for a secret that is not set, and a file gives a last line end.
    """
    supplied = {}
    for name, value in environ.items():
        if name.upper().startswith(VARIABLE_PREFIX) and value.strip("\r\n"):
            key = name[len(VARIABLE_PREFIX) :]
            if not re.fullmatch(r"\w+", key, re.ASCII):
                raise Unverified(f"{name}: the name of a secret takes only letters, digits and _")
            supplied[key.lower()] = value.strip("\r\n")
    return supplied


def plain_digest(value: str) -> str:
    """Returns the id of a secret that nobody could guess. Every recorder gives it the same one."""
    return "h" + hashlib.sha256(to_bytes(value)).hexdigest()[:16]


def described(value: str, secret_id: str, strength: Strength, shape: str = "") -> Secret:
    """Returns a secret with as much about its looks as its tag may tell. `shape` is given for personal data."""
    secret = Secret(value, secret_id, shape or shape_of(value))
    if not shape and secret.shape != "jwt":
        secret.alphabet, secret.length = alphabet_of(value), len(value)
        if strength is Strength.PASSWORD:
            secret.is_password = True
            secret.length = next((length for length in _ROUNDED_LENGTHS if length >= len(value)), len(value))
    return secret


class _Shelf:
    """Secrets by value, from the one that was used longest ago to the latest."""

    def __init__(self) -> None:
        self.secrets: OrderedDict[str, Secret] = OrderedDict()
        self.characters = 0

    def put(self, value: str, secret: Secret) -> None:
        if value not in self.secrets:
            self.secrets[value] = secret
            self.characters += len(value)

    def remove(self, value: str) -> Secret:
        self.characters -= len(value)
        return self.secrets.pop(value)

    def remove_older_half(self) -> list[Secret]:
        return [self.remove(value) for value in list(self.secrets)[: (len(self.secrets) + 1) // 2]]

    def copy(self) -> "_Shelf":
        twin = _Shelf()
        twin.secrets, twin.characters = self.secrets.copy(), self.characters
        return twin


class Store:
    """The secrets, by value and by id.

    Opaque values are kept apart from the others. They are many, are not searched for, and may be forgotten safely:
    their looks give them away again, and their id does not change.
    """

    def __init__(self, supplied: Mapping[str, str], key: bytes) -> None:
        self.key = hashlib.sha256(key).digest()
        self._named, self._opaque = _Shelf(), _Shelf()
        self.by_id: dict[str, Secret] = {}
        self.index = Index()
        self._wrapped = Latest[str, str]()
        self.forgotten = 0
        self.supplied: list[Secret] = []
        for name, value in supplied.items():
            strength = Strength.STRONG if opaque_spans(value) else Strength.PASSWORD
            self.supplied.append(self.add(described(value, name, strength)))

    def get(self, value: str) -> Secret | None:
        """Returns the secret that has this value, or this other form of its value. That counts as a use of it."""
        for shelf in (self._named, self._opaque):
            if value in shelf.secrets:
                shelf.secrets.move_to_end(value)
                return shelf.secrets[value]
        return None

    def learn(self, value: str, strength: Strength, *, opaque: bool = False, shape: str = "") -> Secret:
        """Returns the secret with this value, which is added if it is new."""
        secret = self.get(value)
        if secret is None:
            secret = described(value, self._id_for(value, strength), strength, shape)
            secret.opaque = opaque
            return self.add(secret)
        if secret.opaque and not opaque:
            self._opaque.remove(value)
            secret.opaque = False
            self.add(secret)
        return secret

    def _id_for(self, value: str, strength: Strength) -> str:
        if strength is Strength.STRONG:
            return plain_digest(value)
        return "k" + hashlib.blake2s(to_bytes(value), key=self.key).hexdigest()[:16]

    def add(self, secret: Secret) -> Secret:
        """Adds a secret that has its id already."""
        if secret.opaque:
            self._make_room_for_opaque()
            self._opaque.put(secret.value, secret)
        else:
            self._make_room()
            if secret.value in self._opaque.secrets:
                self._opaque.remove(secret.value)
            self._file(secret.value, secret)
            for form in (spellings.in_other_charset(secret.value), *spellings.with_escaped_quotes(secret.value)):
                self.add_form(form, secret)
        self.by_id[secret.id] = secret
        return secret

    def add_form(self, value: str, secret: Secret) -> None:
        """Adds another form under which a secret is to be found: see `spellings`."""
        if not self.get(value):
            self._file(value, secret)

    def _file(self, value: str, secret: Secret) -> None:
        self._named.put(value, secret)
        self.index.add(value)
        # The sieve sees a text without its escapes, and cannot know whether a `+` stands for a space.
        plain = spellings.unescaped(value)
        for form in {plain, plain.replace(" ", "+")} - {value}:
            self.index.add(form)

    def note_wrapped(self, text: str, escaped: str) -> None:
        """Remembers how a text that stood in base64 is stored, so that an answer which repeats it is stored alike."""
        if len(text) <= _LONGEST_WRAPPED:
            self._wrapped.put(text, escaped, _MAX_WRAPPED)

    def wrapped(self, text: str) -> str:
        return self._wrapped.get(text, "")

    def _make_room_for_opaque(self) -> None:
        if len(self._opaque.secrets) >= MAX_OPAQUE or self._opaque.characters > MAX_OPAQUE_CHARACTERS:
            for secret in self._opaque.remove_older_half():
                self.by_id.pop(secret.id, None)

    def _make_room(self) -> None:
        """Forgets the half that was used longest ago, if the store is full. What the operator supplied stays."""
        named_ids = len(self.by_id) - len(self._opaque.secrets)  # another form of a secret does not count
        if named_ids < MAX_SECRETS and self._named.characters <= MAX_CHARACTERS:
            return
        for secret in self._named.remove_older_half():
            self.by_id.pop(secret.id, None)
            self.forgotten += 1
        kept = [*self._named.secrets.items(), *((secret.value, secret) for secret in self.supplied)]
        self.index = Index()
        for value, secret in kept:
            self._file(value, secret)
            self.by_id[secret.id] = secret

    def copy(self) -> "Store":
        twin = copy.copy(self)
        twin._named, twin._opaque = self._named.copy(), self._opaque.copy()
        twin.by_id, twin.index = dict(self.by_id), self.index.copy()
        twin._wrapped = self._wrapped.copy()
        return twin
