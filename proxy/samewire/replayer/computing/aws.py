"""Decides which requests get a new AWS signature, and with which key."""

from samewire.computed import noted_seconds, sigv4
from samewire.computed.refusals import Refusal
from samewire.events import Event, Request
from samewire.model.needs import AWS_ACCESS_KEY, AWS_SECRET_KEY, AWS_SESSION_TOKEN
from samewire.model.tags import tags_in
from samewire.vault import Vault

_WRONG_KEY = "a wrong key"
_SIGNATURE_AGE = "signature age"  # a key of `Event.computed`


def signature_age(recorded: Event) -> dict[str, str]:
    """Returns a note of how long before it was sent a request was signed, if it was."""
    signed = sigv4.signature_of(recorded) if isinstance(recorded, Request) else None
    return {_SIGNATURE_AGE: f"{recorded.time - signed.time:.3f}"} if signed else {}


class AwsSigning:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._access_key = vault.supplied(AWS_ACCESS_KEY) or ""
        self._session_token = vault.supplied(AWS_SESSION_TOKEN) or ""
        self._secret_keys = {self._access_key: vault.supplied(AWS_SECRET_KEY) or ""}  # by access key
        self._clients_links: set[str] = set()  # the tag ids of the signatures in links that the daemon did not give

    def learn_keys(self, answer: Event) -> None:
        """Notes the keys that the candidate gives out, since later requests may be signed with them."""
        self._secret_keys |= sigv4.keys_issued_in(answer.body)

    def supply(self, live: Request, refusal: Refusal) -> None:
        """Puts the supplied access key and token in the place of those that replay does not know."""
        tagged = sigv4.signature_of(live)
        if not tagged:
            return
        if tagged.in_link and not self._vault.knows(_tag_id(tagged.signature)):
            self._clients_links.add(_tag_id(tagged.signature))
        if refusal is Refusal.KEY:
            return
        for tag, value in ((tagged.access_key, self._access_key), (tagged.session_token, self._session_token)):
            if value and _tag_id(tag) and not self._vault.knows(_tag_id(tag)):
                self._vault.supply(_tag_id(tag), value)

    def signed(self, live: Request, request: Request, refusal: Refusal) -> Request | None:
        """Returns the request with a new signature, or None if it needs none or there is no key for it."""
        tagged, filled = sigv4.signature_of(live), sigv4.signature_of(request)
        if not tagged or not filled:
            return None
        secret_key, signature_id = self._secret_key(filled, refusal), _tag_id(tagged.signature)
        if not secret_key or (filled.in_link and signature_id not in self._clients_links):
            return None
        if self._has_stale_token(filled, refusal):
            request = sigv4.without_session_token(request)
        # The signature keeps its age, so a link that had expired has expired again.
        signer = sigv4.Signer(filled, secret_key, live.time - noted_seconds(live, _SIGNATURE_AGE))
        request = signer.sign(request)
        if signature_id and (filled.in_link or refusal is not Refusal.NONE):  # the candidate may show it again
            self._vault.supply(signature_id, signer.signature)
        return request

    def _secret_key(self, filled: sigv4.Signed, refusal: Refusal) -> str:
        """A refused request is signed too, or the candidate would refuse it for its old date instead."""
        if refusal in (Refusal.SIGNATURE, Refusal.KEY):
            return _WRONG_KEY if any(self._secret_keys.values()) else ""
        return self._secret_keys.get(filled.access_key, "")

    def _has_stale_token(self, filled: sigv4.Signed, refusal: Refusal) -> bool:
        """Says that a session token belonged to the key which the supplied one has replaced."""
        return filled.access_key == self._access_key and not self._session_token and refusal is not Refusal.KEY


def _tag_id(text: str) -> str:
    tags = tags_in(text)
    return tags[0].id if tags else ""
