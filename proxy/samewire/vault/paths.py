"""Finds the secret name that a request's path gives to a body which has none of its own.

`PUT /me/password` with `{"new": "..."}` and `GET /secrets/deploy` with `{"value": "..."}` both hold a secret.
"""

from collections import OrderedDict

from samewire.bodies.layers import Field
from samewire.events import Event, Request
from samewire.model.places import BODY
from samewire.model.shapes import is_plain_words
from samewire.rules import Redaction
from samewire.rules.redaction import Ruling
from samewire.vault.names import is_carrier
from samewire.vault.sieve import Sieve

_MAX_OPEN_EXCHANGES = 1000
_SHORTEST_FROM_A_SERVER = 8


class PathNames:
    """Remembers the exchanges whose path has a secret name, so that their answers go by it too."""

    def __init__(self, redaction: Redaction, sieve: Sieve) -> None:
        self._redaction, self._sieve = redaction, sieve
        self._names: OrderedDict[int, str] = OrderedDict()  # by exchange

    def note(self, event: Event) -> None:
        if not isinstance(event, Request) or self._redaction.edition < 2:
            return
        self._names.pop(event.exchange, None)
        if name := self._secret_name_in(event.path):
            self._names[event.exchange] = name
            if len(self._names) > _MAX_OPEN_EXCHANGES:
                self._names.popitem(last=False)

    def name_for(self, event: Event) -> str:
        return self._names.get(event.exchange, "")

    def copy(self) -> "PathNames":
        twin = PathNames(self._redaction, self._sieve)
        twin._names = self._names.copy()
        return twin

    def _secret_name_in(self, path: str) -> str:
        """The last segment counts, and the one before it if that is a plural: `/token/price` names no token."""
        if not self._sieve.mentions_a_name(path):
            return ""
        parent, _, last = path.rstrip("/").rpartition("/")
        collection = parent.rpartition("/")[2]
        names = [collection, last] if collection.endswith("s") else [last]
        return next((name for name in names if self._redaction.ruling(BODY, name) is Ruling.SECRET), "")


def goes_by_the_path(field: Field, from_client: bool) -> bool:
    """Says that a value stands at the top of a body, under a key that only carries it."""
    if field.place != (*BODY, field.name):
        return False
    if not from_client and (len(field.value) < _SHORTEST_FROM_A_SERVER or is_plain_words(field.value)):
        return False  # an outcome, as in `{"data": "success"}` or `{"data": 1}`, which must be compared
    return field.name.lower() == "data" or is_carrier(field.name)
