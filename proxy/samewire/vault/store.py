"""The secrets met so far, and their ids. The same value always has the same id, and memory is bounded.

An id is the name that the operator gave; or for an opaque value a plain digest (`h...`), which replay can test for
equality; or else a digest under a key that dies with this process (`k...`), so that no guess can be checked.
"""

import copy
import hashlib
import re
import secrets
from collections import OrderedDict, deque
from collections.abc import Mapping
from dataclasses import dataclass

from samewire.model.errors import Unverified
from samewire.model.events import to_bytes
from samewire.model.needs import Need
from samewire.model.shapes import shape_of
from samewire.model.tags import VARIABLE_PREFIX
from samewire.vault.index import Index

MAX_SECRETS = 50_000
MAX_OPAQUE = 100_000
MAX_CHARACTERS = 32 << 20  # for each of the two


@dataclass(slots=True)
class Secret:
    value: str
    id: str
    shape: str
    opaque: bool = False  # nothing but its looks has said that it is secret
    need: Need | None = None
    met: bool = False


def supplied_secrets(environ: Mapping[str, str]) -> dict[str, str]:
    """By id. A CI system gives an empty value for a secret that is not set, and a file a last line end."""
    supplied = {}
    for name, value in environ.items():
        if name.upper().startswith(VARIABLE_PREFIX) and value.strip("\r\n"):
            if not re.fullmatch(r"\w+", key := name[len(VARIABLE_PREFIX) :], re.ASCII):
                raise Unverified(f"{name}: the name of a secret takes only letters, digits and _")
            supplied[key.lower()] = value.strip("\r\n")
    return supplied


class Store:
    def __init__(self, supplied: Mapping[str, str]) -> None:
        self._key = secrets.token_bytes(32)
        self._held: tuple[OrderedDict[str, Secret], ...] = (OrderedDict(), OrderedDict())  # indexed by `opaque`
        self._characters = [0, 0]
        self.by_id: dict[str, Secret] = {}
        self.index = Index()
        self.forgotten = 0
        self.supplied = [self.add(Secret(value, name, shape_of(value))) for name, value in supplied.items()]
        self.given: deque[Secret] = deque(maxlen=8)  # the last credentials that peers brought: one may sign a body

    def get(self, value: str) -> Secret | None:
        for held in self._held:
            if value in held:
                held.move_to_end(value)
                return held[value]
        return None

    def learn(self, value: str, *, guessable: bool, opaque: bool = False, shape: str = "") -> Secret:
        secret = self.get(value)
        if secret is None:
            data = to_bytes(value)
            digest = hashlib.blake2s(data, key=self._key) if guessable else hashlib.sha256(data)
            name = ("k" if guessable else "h") + digest.hexdigest()[:16]
            return self.add(Secret(value, name, shape or shape_of(value), opaque))
        if secret.opaque and not opaque:
            del self._held[True][value]
            self._characters[True] -= len(value)
            secret.opaque = False
            self.add(secret)
        return secret

    def add(self, secret: Secret) -> Secret:
        self._make_room(secret.opaque)
        self._held[secret.opaque].setdefault(secret.value, secret)
        self._characters[secret.opaque] += len(secret.value)
        self.by_id[secret.id] = secret
        if not secret.opaque:
            self.index.add(secret.value)
        return secret

    def alias(self, value: str, secret: Secret) -> None:
        """Another spelling under which `secret` is to be found."""
        if not self.get(value):
            self._held[False][value] = secret
            self.index.add(value)

    def _make_room(self, opaque: bool) -> None:
        """Forgets the half that was used longest ago. What the operator supplied stays."""
        held = self._held[opaque]
        full = len(held) >= MAX_OPAQUE if opaque else len(held) >= MAX_SECRETS or self.index.full
        if not full and self._characters[opaque] <= MAX_CHARACTERS:
            return
        for _ in range((len(held) + 1) // 2):
            self.by_id.pop(held.popitem(last=False)[1].id, None)
            self.forgotten += not opaque
        if not opaque:
            held.update({secret.value: secret for secret in self.supplied})
            self.by_id.update({secret.id: secret for secret in self.supplied})
            self.index = Index(held)
        self._characters[opaque] = sum(map(len, held))

    def snapshot(self) -> "Store":
        twin = copy.copy(self)
        twin._held = tuple(OrderedDict(held) for held in self._held)
        twin._characters, twin.by_id, twin.given = list(self._characters), dict(self.by_id), self.given.copy()
        twin.index = self.index.snapshot()
        return twin
