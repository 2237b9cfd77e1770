"""All that belongs to one run against one candidate. Here secrets go into events, and come out of them again."""

from collections.abc import Callable
from urllib.parse import urlsplit

from samewire.computed import bodies, http_digest
from samewire.computed.refusals import Refusal
from samewire.events import E, Event, Headers, Redacted, Request, Response
from samewire.events.contents import digest_of
from samewire.judge import Judge
from samewire.replayer.computing import Computer
from samewire.replayer.credentials import CookieJar, Credentials
from samewire.replayer.scripts import Scripts
from samewire.settings import ReplaySettings
from samewire.vault import Vault


class Target:
    def __init__(
        self, judge: Judge, vault: Vault, trace: Callable[[Redacted], None], scripts: Scripts, settings: ReplaySettings
    ) -> None:
        self.judge, self.vault = judge, vault
        self._trace, self._scripts, self._headers = trace, scripts, settings.header
        self._cookies = CookieJar()
        self._integrity: dict[str, str] = {}
        self._computer = Computer(vault)
        self._credentials = Credentials(judge.plan.needs, vault, scripts, settings)
        # The path in `--target`, such as /v2, until a request has used it.
        self._unused_path = urlsplit(settings.target).path.rstrip("/")

    def warnings(self) -> list[str]:
        """Returns what the report should say of this run, beside what the judge has found."""
        warnings = list(self._scripts.warnings)
        if self._unused_path:
            warnings.append(
                f"no request has the path {self.vault.hide(self._unused_path)} of --target, and replay does not add "
                'it; if the candidate serves under it, use --script "$(samewire addons path_prefix)"'
            )
        return warnings

    def observe(self, live: Redacted) -> list[Redacted]:
        """Writes a live event to the trace and shows it to the judge. For a call, returns the events that answer it."""
        live = live.replace(walked=self.judge.walked, time=round(live.time, 6))  # as the trace holds it, for `diff`
        self._trace(live)
        return self.judge.feed(live)

    async def receive(self, answer: Event, request: Request, recorded: Redacted | None) -> None:
        """Redacts and observes an event from the candidate. `recorded` is its counterpart in the capture, if known."""
        if self._scripts.watch_traffic and isinstance(answer, Response):
            await self._scripts.show(answer)
        self._computer.learn_from(answer)
        answer = bodies.with_integrity_checked(answer, request.target, self._integrity)
        if recorded and _needs_digest(answer, recorded):
            answer = answer.replace(body="", digest=digest_of(answer))
        redacted = self.vault.redact(answer, recorded)
        if "cookies" in request.lacks:
            self._cookies.keep(redacted, request.path)
        self.observe(redacted)

    async def with_secrets(self, recorded: Redacted, live: Redacted, refusal: Refusal) -> Redacted:
        """Finds values for the secrets in a peer's event that the candidate did not give."""
        live = self._computer.supply(recorded, live, refusal)
        supplied = await self._credentials.obtain(live)
        return live if supplied == live.supplied else live.replace(supplied=supplied)

    async def final_request(self, live: Redacted, refusal: Refusal) -> Request:
        """Turns the judge's rewriting of a recorded request into the one that is sent: the last stage before the wire.

        The trace holds the request from before this stage, so `diff` needs no secret, key or script.
        """
        assert isinstance(live, Request)
        with_cookies = self._cookies.added_to(live, live.path) if "cookies" in live.lacks else live
        if http_digest.parameters_of(live):  # the tag there is the password's, which is never sent
            with_cookies = http_digest.with_parameters(with_cookies, response="")
        request = bodies.with_digests(self.filled(with_cookies, Request))
        if self._headers or self._scripts.watch_traffic:
            edited = await self._edited(request)
            request = self.vault.sign_again(live, request, bodies.with_digests_renewed(request, edited))
        if self._unused_path and f"{request.path}/".startswith(f"{self._unused_path}/"):
            self._unused_path = ""
        return self._computer.finish(live, request, refusal)

    def filled(self, live: Redacted, kind: type[E]) -> E:
        """Puts a live secret, or a stand-in, in the place of each tag. `kind` is the kind of event that `live` is."""
        event = self.vault.fill(live)
        assert isinstance(event, kind)
        return event

    async def _edited(self, request: Request) -> Request:
        """Applies `--header`, then the scripts. The vault sees what they add, since the candidate may echo a secret."""
        edited = request.replace(headers=overridden(request.headers, self._headers))
        if self._scripts.watch_traffic:
            edited = await self._scripts.edit(edited)
        self.vault.redact(_changes(request, edited))
        return edited


def overridden(headers: Headers, given: Headers) -> Headers:
    """Replaces the headers that have the name of a given one. A given header with no value only removes."""
    names = {name.lower() for name, _ in given}
    kept = [(name, value) for name, value in headers if name.lower() not in names]
    return (*kept, *((name, value) for name, value in given if value))


def _changes(before: Request, after: Request) -> Request:
    """Returns the parts of a request that were edited, and the type that its body is read by."""
    headers = tuple(pair for pair in after.headers if pair not in before.headers or pair[0].lower() == "content-type")
    target = after.target if after.target != before.target else ""
    return after.replace(target=target, headers=headers, body=after.body if after.body != before.body else "")


def _needs_digest(answer: Event, recorded: Event) -> bool:
    """Whether only a digest of the recorded body was kept, since the recorder's limit was lower than ours."""
    streams = isinstance(answer, Response) and answer.stream
    return bool(recorded.digest) and recorded.kind == answer.kind and not answer.digest and not streams
