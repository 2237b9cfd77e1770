"""What a vault knows and remembers from one event to the next."""

import copy
from collections import OrderedDict, deque

from samewire.events import Event, Request, Response
from samewire.model.shapes import is_plain_words
from samewire.model.tags import MARK, tags_in
from samewire.rules import Redaction
from samewire.vault.ids import KnownIds
from samewire.vault.index import is_searchable
from samewire.vault.paths import PathNames
from samewire.vault.sieve import Sieve
from samewire.vault.store import Secret, Store

_MAX_COOKIE_NAMES = 1000
_MAX_KEEP_RULES = 20
_MAX_OPEN_EXCHANGES = 1000
_SHORTEST_ECHO = 4


class Memory:
    """The rules, the secrets, and the other facts that decide what is secret in a later event."""

    def __init__(self, redaction: Redaction, store: Store) -> None:
        self.redaction = redaction
        self.sieve = Sieve(redaction)
        self.store = store
        self.ids = KnownIds()
        self.path_names = PathNames(redaction, self.sieve)
        self.http_only: set[str] = set()  # the names of such cookies
        self.brought: deque[Secret] = deque(maxlen=8)  # the last credentials that peers brought: one may sign a body
        self.keep_rules: list[str] = []  # for the values that peers brought, and that may as well be ids
        self._short_secrets: OrderedDict[int, list[Secret]] = OrderedDict()  # by the exchange whose request had them

    def note_http_only(self, cookie_name: str) -> None:
        if len(self.http_only) < _MAX_COOKIE_NAMES:
            self.http_only.add(cookie_name)

    def note_keep_rule(self, rule: str) -> None:
        if rule not in self.keep_rules and len(self.keep_rules) < _MAX_KEEP_RULES:
            self.keep_rules.append(rule)

    def note_short_secrets(self, redacted: Event) -> None:
        """Remembers a request's secrets that the index leaves out, because a validation error may repeat them."""
        if not isinstance(redacted, Request) or self.redaction.edition < 2:
            return
        self._short_secrets.pop(redacted.exchange, None)
        text = redacted.target + redacted.body + redacted.header("authorization")
        if MARK not in text:
            return
        secrets = (self.store.by_id.get(tag.id) for tag in tags_in(text) if tag.shape in ("short", "number"))
        if short := [secret for secret in secrets if secret and _is_looked_for_in_the_answer(secret.value, text)]:
            self._short_secrets[redacted.exchange] = short[:16]
            if len(self._short_secrets) > _MAX_OPEN_EXCHANGES:
                self._short_secrets.popitem(last=False)

    def short_secrets_for(self, event: Event) -> list[Secret]:
        """Returns the short secrets that an answer may repeat. A plain word is only taken for an echo in a refusal."""
        secrets = self._short_secrets.get(event.exchange)
        if not secrets or isinstance(event, Request):
            return []
        is_refusal = isinstance(event, Response) and event.status >= 400
        return [secret for secret in secrets if is_refusal or not is_plain_words(secret.value)]

    def copy(self) -> "Memory":
        twin = copy.copy(self)
        twin.store, twin.ids, twin.http_only = self.store.copy(), self.ids.copy(), set(self.http_only)
        twin.brought, twin._short_secrets = self.brought.copy(), self._short_secrets.copy()
        twin.keep_rules, twin.path_names = list(self.keep_rules), self.path_names.copy()
        return twin


def _is_looked_for_in_the_answer(value: str, request_text: str) -> bool:
    if len(value) < _SHORTEST_ECHO or is_searchable(value):
        return False
    # If a password is also the user's name, then hiding that name would give the password away.
    return not any(form in request_text for form in (f'"{value}"', f"={value}&", f" {value}:"))
