"""Finds the passwords in protobuf messages whose fields have only numbers, as in `{"1": "ann", "2": "hunter2"}`.

Nothing says which text is the password, so all texts of a login are secret, and so is a number as long as a PIN. A call
is a login if its method is named so, or if its answer issues a credential. A field that holds just such a text is
hidden in every other message too, so that the user who signs up under a stand-in is still the same user later.
"""

from dataclasses import dataclass

from samewire.bodies.layers import Field
from samewire.events import Event, Message, Request, Sender
from samewire.events.texts import CONTENT, root
from samewire.model.lazy import regex
from samewire.model.tags import MARK
from samewire.protocols.codecs import is_binary
from samewire.protocols.grpc.logins import is_field_number, is_named_for_logins, may_be_password
from samewire.rules.redaction import Redaction, Ruling
from samewire.vault import looks
from samewire.vault.find.hits import Hit
from samewire.vault.store.latest import Latest
from samewire.vault.store.secrets import Store, Strength

_NUMBERED = regex(r'"(?:\d+|#bytes)\\?": ')  # in a body, or in a line of a capture
_PIN = regex(r"[0-9]{4,8}")
_LONGEST_LOGIN = 8 << 10  # characters
_MAX_CALLS = 1000
_MAX_ISSUED = 10_000


@dataclass
class _Call:
    client: Sender
    path: str
    is_login: bool  # as was known when it began
    first_message: str = ""
    is_signed_in: bool = False  # it carries a credential that another call got, so it is no login


class UnnamedTexts:
    """Follows the calls in binary protocols. Until there is one, it costs nothing."""

    def __init__(self, redaction: Redaction, store: Store) -> None:
        self._redaction, self._store = redaction, store
        self._is_in_use = False
        self._calls = Latest[int, _Call]()  # by exchange
        self._issued = Latest[str, _Call]()  # by the id of a secret in its answer
        self._login_paths = Latest[str, None]()  # whose answers have issued a credential

    def note(self, event: Event) -> None:
        """Takes an event before it is searched."""
        if isinstance(event, Request):
            self._calls.pop(event.exchange, None)
        if is_binary(event):
            self._is_in_use = True
            if isinstance(event, Request):
                is_login = event.path in self._login_paths or is_named_for_logins(event)
                self._calls.put(event.exchange, _Call(event.sender, event.path, is_login), _MAX_CALLS)

    def is_login(self, event: Event) -> bool:
        """Says that an event is what a client sends to a method for logins."""
        call = self._calls.get(event.exchange)
        return call is not None and call.is_login and event.sender == call.client

    def may_hold_secret(self, text: str) -> bool:
        """Says that a body, or a line of a capture, may have a known secret as a whole field, however short it is."""
        if not self._is_in_use or not _NUMBERED.search(text):
            return False
        plain = text.replace('\\"', '"')
        return "\\" in plain or any(map(self._is_known, set(plain.split('"'))))

    def is_secret(self, field: Field, in_login: bool) -> bool:
        if not self._is_in_use or field.key or not is_field_number(field.name):
            return False
        if field.codec != "json":
            return in_login and bool(_PIN.fullmatch(field.value))
        return self._is_known(field.value) or (in_login and may_be_password(field.value))

    def note_hits(self, event: Event, hits: list[Hit]) -> None:
        """Takes the secrets of an event before they are marked as met, and learns from them which calls were logins.

        A secret that an answer issued is a credential if it is a JWT, or once a client sends it in a header.
        """
        if not self._is_in_use:
            return
        call = self._calls.get(event.exchange)
        if isinstance(event, Request):
            for credential in (hit.secret.id for hit in hits if hit.field.slot >= 0 and hit.secret.id in self._issued):
                self._note_login(self._issued[credential])
                if call:
                    call.is_signed_in = True
        if call and event.sender == call.client:
            if not call.is_login and not call.first_message and len(event.body) <= _LONGEST_LOGIN:
                call.first_message = event.body
        elif call:
            for secret in (hit.secret for hit in hits if not hit.secret.met):
                self._issued.put(secret.id, call, _MAX_ISSUED)
                if secret.shape == "jwt":
                    self._note_login(call)

    def _note_login(self, login: _Call) -> None:
        """Learns the texts of all calls to a method that has issued a credential, also those that it refused."""
        if login.is_signed_in or not _NUMBERED.search(login.first_message):
            return
        self._login_paths.put(login.path, None, _MAX_CALLS)
        for call in (login, *self._calls.values()):
            if call.path == login.path and call.first_message:
                self._learn_texts(call.first_message)
                call.first_message = ""

    def _learn_texts(self, message: str) -> None:
        """Makes a message's texts known as secrets. The clean-up then takes them out of the capture."""
        for field in root(Message(-1, 0, "peer", body=message), CONTENT).children() or []:
            is_kept = self._redaction.ruling(field.place, field.name) in (Ruling.KEEP, Ruling.ORDINARY)
            is_hidden = MARK in field.value or looks.is_never_secret(field.value)
            if self.is_secret(field, in_login=True) and not is_kept and not is_hidden:
                self._store.learn(field.value, Strength.WEAK if field.value.isdigit() else Strength.PASSWORD)

    def _is_known(self, value: str) -> bool:
        secret = self._store.get(value)
        return secret is not None and not secret.opaque

    def copy_for(self, store: Store) -> "UnnamedTexts":
        twin = UnnamedTexts(self._redaction, store)
        twin._is_in_use = self._is_in_use
        return twin
