"""What a vault remembers from one event to the next."""

import copy
from collections import deque
from collections.abc import Callable

from samewire.events import Event, Request, Response
from samewire.events.pieces import Joiner
from samewire.model.places import BODY, Place
from samewire.model.shapes import is_plain_words
from samewire.model.tags import MARK, tags_in
from samewire.rules.redaction import Redaction, Ruling
from samewire.vault.find.readable import Readable
from samewire.vault.find.sieve import Sieve
from samewire.vault.find.typed import PasswordFields
from samewire.vault.find.unnamed import UnnamedTexts
from samewire.vault.store.index import is_searchable
from samewire.vault.store.latest import Latest
from samewire.vault.store.secrets import Secret, Store

_MAX_IDS = 100_000
_LONGEST_ID = 256
_MAX_COOKIE_NAMES = 1000
_MAX_KEEP_RULES = 20
_MAX_OPEN_EXCHANGES = 1000
_SHORTEST_ECHO = 4


class Memory:
    """The rules, the secrets, and the other facts that decide what is secret in a later event."""

    def __init__(self, redaction: Redaction, store: Store) -> None:
        self.redaction, self.sieve, self.store = redaction, Sieve(redaction), store
        self.ids = Latest[str, None]()  # opaque values that have stood as ids, and so stay readable in other places too
        self.http_only: set[str] = set()  # the names of such cookies
        self.brought: deque[Secret] = deque(maxlen=8)  # the last credentials that peers brought: one may sign a body
        self.keep_rules: list[str] = []  # for the values that peers brought, and that may as well be ids
        self.readable: Callable[[], Readable] | None = None  # at replay: see `readable`
        self.password_fields = PasswordFields()
        self.unnamed = UnnamedTexts(redaction, store)
        # These are by exchange:
        self.path_names = Latest[int, str]()
        self.streamed_texts = Latest[tuple[object, ...], tuple[Joiner, dict[Place, str]]]()
        self._short_secrets = Latest[int, list[Secret]]()

    def note_id(self, value: str) -> None:
        if len(value) <= _LONGEST_ID:
            self.ids.put(value, None, _MAX_IDS)

    def note_http_only(self, cookie_name: str) -> None:
        if len(self.http_only) < _MAX_COOKIE_NAMES:
            self.http_only.add(cookie_name)

    def note_keep_rule(self, rule: str) -> None:
        """Remembers a redaction rule to suggest after recording, for a hidden value that may be a mere id."""
        if rule not in self.keep_rules and len(self.keep_rules) < _MAX_KEEP_RULES:
            self.keep_rules.append(rule)

    def note_path_name(self, event: Event) -> None:
        """Remembers a secret name in a request's path, such as `/me/password`, for the bodies of its exchange.

        The last segment counts, and the one before it if that is a plural: `/secrets/deploy`, but not `/token/price`.
        """
        if not isinstance(event, Request):
            return
        self.path_names.pop(event.exchange, None)
        if not self.sieve.mentions_a_name(event.path):
            return
        parent, _, last = event.path.rstrip("/").rpartition("/")
        collection = parent.rpartition("/")[2]
        for name in (collection, last) if collection.endswith("s") else (last,):
            if self.redaction.ruling(BODY, name) is Ruling.SECRET:
                self.path_names.put(event.exchange, name, _MAX_OPEN_EXCHANGES)
                return

    def note_short_secrets(self, redacted: Event) -> None:
        """Remembers a request's secrets that the index leaves out, because a validation error may repeat them."""
        if not isinstance(redacted, Request):
            return
        self._short_secrets.pop(redacted.exchange, None)
        text = redacted.target + redacted.body + redacted.header("authorization")
        if MARK not in text:
            return
        secrets = (self.store.by_id.get(tag.id) for tag in tags_in(text) if tag.shape in ("short", "number"))
        if short := [secret for secret in secrets if secret and _is_looked_for_in_the_answer(secret.value, text)]:
            self._short_secrets.put(redacted.exchange, short[:16], _MAX_OPEN_EXCHANGES)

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
        twin.password_fields, twin.streamed_texts = self.password_fields.copy(), Latest()
        twin.unnamed = self.unnamed.copy_for(twin.store)
        return twin


def _is_looked_for_in_the_answer(value: str, request_text: str) -> bool:
    if len(value) < _SHORTEST_ECHO or is_searchable(value):
        return False
    # If a password is also the user's name, then hiding that name would give the password away.
    return not any(form in request_text for form in (f'"{value}"', f"={value}&", f" {value}:"))
