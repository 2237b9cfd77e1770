"""Computes again, for one candidate, what the recorded clients computed: PKCE, JWTs and AWS signatures."""

from samewire.computed import bodies
from samewire.computed.refusals import Refusal
from samewire.events import Event, Redacted, Request
from samewire.replayer.computing.aws import AwsSigning, signature_age
from samewire.replayer.computing.tokens import JwtMinting, Pkce, jwt_age
from samewire.vault import Vault


class Computer:
    """`supply` comes before a request is filled with secrets, and `finish` after all other changes to it.

    Both are told why the recorded request was refused, since a value that was wrong must stay wrong.
    """

    def __init__(self, vault: Vault) -> None:
        self._jwts, self._pkce, self._aws = JwtMinting(vault), Pkce(vault), AwsSigning(vault)

    def learn_from(self, answer: Event) -> None:
        self._aws.learn_keys(answer)

    def supply(self, recorded: Event, live: Redacted, refusal: Refusal) -> Redacted:
        """Gives the vault values for the tags in `live` that can be computed, and returns `live` for the trace.

        A trace has today's times, but signatures and claims as they were recorded. So that it can be replayed in its
        turn, the returned event notes how old those were when the recorded client sent them. That later replay reads
        the notes here, and makes signatures and tokens of the same age.
        """
        ages = jwt_age(recorded) | signature_age(recorded)
        if ages:
            live = live.replace(computed=ages | live.computed)  # where a trace is replayed, its ages stay
        self._jwts.supply(live, refusal)
        if isinstance(live, Request):
            self._pkce.supply(live, refusal)
            self._aws.supply(live, refusal)
        return live

    def finish(self, live: Request, request: Request, refusal: Refusal) -> Request:
        """Signs the final request, and frames its body. `live` is that request before it was filled and edited."""
        return self._aws.signed(live, request, refusal) or bodies.framed(request)
