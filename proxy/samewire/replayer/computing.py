"""Computes again, for one candidate, what the recorded clients computed: PKCE, JWTs, HTTP Digest and AWS signatures."""

import re
from collections import Counter

from samewire.computed import bodies, http_digest, jwts, noted_seconds, pkce, sigv4
from samewire.computed.refusals import Refusal
from samewire.events import Event, Redacted, Request
from samewire.model.needs import AWS_ACCESS_KEY, AWS_SECRET_KEY, AWS_SESSION_TOKEN, JWT_KEY
from samewire.model.tags import is_keyed, tags_in, variable
from samewire.vault import Vault

_WRONG_KEY = "a wrong key"
# Keys of `Event.computed`.
_CLAIMS_SENT_AT = "claims sent at"
_SIGNATURE_AGE = "signature age"


class Computer:
    """Call `supply` before an event is filled with secrets, and `finish` after all other changes to a request.

    Both are told why the recorded request was refused, since a value that was wrong must stay wrong.
    """

    def __init__(self, vault: Vault) -> None:
        self._jwts, self._pkce, self._aws = JwtMinting(vault), Pkce(vault), AwsSigning(vault)
        self._vault, self._last_digest = vault, 0  # the exchange of the latest request with HTTP Digest
        self._repeats = Counter[str]()  # by its nonce: how often replay has sent such a request again

    def learn_from(self, answer: Event) -> None:
        """Notes the AWS keys that the candidate gives out, since later requests may be signed with them."""
        self._aws.secret_keys |= sigv4.keys_issued_in(answer.body)

    def supply(self, recorded: Event, live: Redacted, refusal: Refusal) -> Redacted:
        """Gives the vault values for the tags in `live` that can be computed, and returns `live` for the trace.

        A trace has today's times, but signatures and claims as they were recorded. So that it can be replayed in its
        turn, the returned event notes how old those were when the recorded client sent them. That later replay reads
        the notes here, and makes signatures and tokens of the same age.
        """
        if ages := _ages(recorded):
            live = live.replace(computed=ages | live.computed)  # where a trace is replayed, its ages stay
        self._jwts.supply(live, refusal)
        if isinstance(live, Request):
            self._pkce.supply(live, refusal)
            self._aws.supply(live, refusal)
        return live

    def finish(self, live: Request, request: Request, refusal: Refusal) -> Request:
        """Signs the final request, and frames its body. `live` is that request before it was filled and edited."""
        return self._aws.signed(live, request, refusal) or self._with_digest(live, bodies.framed(request), refusal)

    def _with_digest(self, live: Request, request: Request, refusal: Refusal) -> Request:
        """Computes HTTP Digest. Only its answer tells whether a password was wrong that the recorder was not given."""
        sent = http_digest.parameters_of(request)
        if sent.get("response") != "":  # it has no Digest, or a script or --header has put in its own
            return request
        if not (tags := tags_in(http_digest.parameters_of(live).get("response", ""))):
            return request
        is_wrong = is_keyed(tags[0].id) and refusal is not Refusal.NONE
        nonce = sent.get("nonce", "")
        self._repeats[nonce] += live.exchange == self._last_digest  # a server may refuse a count that it has seen
        self._last_digest = live.exchange
        if self._repeats[nonce] and re.fullmatch(r"[0-9a-fA-F]{8}", sent.get("nc", "")):
            request = http_digest.with_parameters(request, nc=f"{int(sent['nc'], 16) + self._repeats[nonce]:08x}")
        request = http_digest.with_parameters(request, uri=sent.get("uri") or request.target)
        response = http_digest.response_for(request, _WRONG_KEY if is_wrong else self._vault.value_of(tags[0]))
        return http_digest.with_parameters(request, response=response)


def _ages(recorded: Event) -> dict[str, str]:
    """Returns notes of when an event's JWTs were sent, and of how many seconds old its AWS signature was by then."""
    ages = {_CLAIMS_SENT_AT: str(recorded.time)} if recorded.claims else {}
    if isinstance(recorded, Request) and (signed := sigv4.signature_of(recorded)):
        ages[_SIGNATURE_AGE] = f"{recorded.time - signed.time:.3f}"
    return ages


class Pkce:
    """Draws a new verifier for each challenge, and later hands it out wherever the recorded verifier was right."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._verifiers: dict[str, str] = {}  # by the tag id of the challenge

    def supply(self, live: Request, refusal: Refusal) -> None:
        for challenge in tags_in(" ".join(pkce.challenges_in(live))):
            if not self._vault.knows(challenge.id):
                verifier = self._verifiers[challenge.id] = pkce.new_verifier()
                self._vault.supply(challenge.id, pkce.challenge_of(verifier))
        if refusal is Refusal.VERIFIER:  # it may fit its challenge and still be too short
            return
        for key, challenge_id in live.computed.items():
            if key.startswith(pkce.VERIFIER) and challenge_id in self._verifiers:
                self._vault.supply(key.removeprefix(pkce.VERIFIER), self._verifiers[challenge_id])


class JwtMinting:
    """Mints the JWTs that the candidate did not issue, if the user has supplied a key."""

    def __init__(self, vault: Vault) -> None:
        self._vault, self._key = vault, vault.supplied(JWT_KEY) or ""
        self._wrongly_signed: set[str] = set()  # the tag ids of those that have only ever been refused
        self._unfit_algorithms: set[str] = set()  # those that the user has been warned of

    def supply(self, live: Event, refusal: Refusal) -> None:
        if not self._key:
            return
        sent_at = noted_seconds(live, _CLAIMS_SENT_AT)
        for tag_id, stored in live.claims.items():
            is_sent = any(tag.id == tag_id for tag in tags_in(live.text()))  # or the candidate's own has replaced it
            if is_sent and (tag_id in self._wrongly_signed or not self._vault.knows(tag_id)):
                token = jwts.read_token(self._vault.fill_text(stored))
                if token:
                    was_forged = _may_be_forged(token, sent_at, refusal)
                    self._mint(tag_id, token.moved_by(live.time - sent_at), was_forged)

    def _mint(self, tag_id: str, token: jwts.Jwt, was_forged: bool) -> None:
        try:
            minted = jwts.mint(token, self._key)
        except jwts.UnfitKey as error:
            if (algorithm := str(error)[:20]) not in self._unfit_algorithms:
                self._unfit_algorithms.add(algorithm)
                from samewire import logs  # structlog is slow to import, and most replays log nothing

                logs.get().warning(f"{variable(JWT_KEY)} is no key for the algorithm {algorithm!r} of a recorded JWT")
            return
        if was_forged:
            self._wrongly_signed.add(tag_id)
            minted = jwts.with_wrong_signature(minted)
        else:
            self._wrongly_signed.discard(tag_id)
        self._vault.supply(tag_id, minted)


def _may_be_forged(token: jwts.Jwt, time: float, refusal: Refusal) -> bool:
    """Whether a token was refused for its signature, or for a reason that neither the answer nor its times show."""
    return refusal is Refusal.SIGNATURE or (refusal is Refusal.UNEXPLAINED and token.is_valid_at(time))


class AwsSigning:
    """Decides which requests get a new AWS signature, and with which key."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._access_key = vault.supplied(AWS_ACCESS_KEY) or ""
        self._session_token = vault.supplied(AWS_SESSION_TOKEN) or ""
        self.secret_keys = {self._access_key: vault.supplied(AWS_SECRET_KEY) or ""}  # by access key
        self._clients_links: set[str] = set()  # the tag ids of the signatures in links that the daemon did not give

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
        """Returns the key to sign with. A refused request gets a wrong one, so that it is not refused for its date."""
        if refusal in (Refusal.SIGNATURE, Refusal.KEY):
            return _WRONG_KEY if any(self.secret_keys.values()) else ""
        return self.secret_keys.get(filled.access_key, "")

    def _has_stale_token(self, filled: sigv4.Signed, refusal: Refusal) -> bool:
        """Whether the request's session token belonged to the recorded key, which the supplied key has replaced."""
        return filled.access_key == self._access_key and not self._session_token and refusal is not Refusal.KEY


def _tag_id(text: str) -> str:
    """Returns the id of the first tag in a text, or an empty text."""
    return next((tag.id for tag in tags_in(text)), "")
