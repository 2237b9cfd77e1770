"""Gives the vault the values of PKCE, and JWTs that are minted again."""

from samewire.computed import jwts, noted_seconds, pkce
from samewire.computed.refusals import Refusal
from samewire.events import Event, Request
from samewire.model.needs import JWT_KEY
from samewire.model.tags import tags_in, variable
from samewire.vault import Vault

_CLAIMS_SENT_AT = "claims sent at"  # a key of `Event.computed`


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


def jwt_age(recorded: Event) -> dict[str, str]:
    """Returns a note of when an event's JWTs were sent, if it has any."""
    return {_CLAIMS_SENT_AT: str(recorded.time)} if recorded.claims else {}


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
            self._warn_once(str(error)[:20])
            return
        if was_forged:
            self._wrongly_signed.add(tag_id)
            minted = jwts.with_wrong_signature(minted)
        else:
            self._wrongly_signed.discard(tag_id)
        self._vault.supply(tag_id, minted)

    def _warn_once(self, algorithm: str) -> None:
        if algorithm not in self._unfit_algorithms:
            self._unfit_algorithms.add(algorithm)
            from samewire import logs  # structlog is slow to import, and most replays log nothing

            logs.get().warning(f"{variable(JWT_KEY)} is no key for the algorithm {algorithm!r} of a recorded JWT")


def _may_be_forged(token: jwts.Jwt, time: float, refusal: Refusal) -> bool:
    """Says that a token was refused for its signature, or for a reason that neither the answer nor its times show."""
    return refusal is Refusal.SIGNATURE or (refusal is Refusal.UNEXPLAINED and token.is_valid_at(time))
