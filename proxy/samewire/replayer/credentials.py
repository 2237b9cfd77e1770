"""Finds the credentials that the capture lacks: in variables or `--header`, by a script, or in cookies."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from samewire.bodies.forms import cookie_pairs
from samewire.events import Event, Redacted
from samewire.judge.plan import Plan
from samewire.model.lazy import regex
from samewire.model.needs import JWT_KEY, Need, export_line
from samewire.model.phrases import visible
from samewire.model.tags import tags_in, variable
from samewire.model.times import parse_time
from samewire.replayer.scripts import ScriptNeed, Scripts
from samewire.settings import ReplaySettings
from samewire.vault import Vault, supplied_secrets

_READABLE_NAME = regex(r"step_[0-9]+_\w+")
_LISTED = 20


def by_tag_id(supplied: Mapping[str, str], needs: Sequence[Need]) -> dict[str, str]:
    """Returns the supplied secrets by tag id. A variable may be named by that id, or like `step_2_cookie_sid`."""
    tag_ids = {need.name: need.tag_id for need in needs}
    return {tag_ids.get(name, name): value for name, value in supplied.items()}


def misnamed(supplied: Mapping[str, str], needs: Sequence[Need]) -> list[str]:
    """Returns a warning for each variable that is named after a step, but fits no credential there."""
    known = {need.name for need in needs}
    return [
        f"{variable(name)} names no credential of this capture; `samewire inspect` lists those that do"
        for name in supplied
        if _READABLE_NAME.fullmatch(name) and name not in known
    ]


def secrets_to_supply(plan: Plan, environ: Mapping[str, str]) -> list[str]:
    """Returns lines that ask for each credential which no variable supplies, or none if there is no such credential.

    One that the recording refused, such as a mistyped password, is left out, since a stand-in is refused as well.
    """
    supplied = by_tag_id(supplied_secrets(environ), plan.needs)
    needs = [need for need in plan.needs if not need.is_met_by(supplied) and plan.step(need.step).status != 401]
    needs = [need for need in needs if not (need.kind == "jwt" and JWT_KEY in supplied)]
    if not needs:
        return []
    return [
        "the capture hides these secrets, and replay makes up any that is not set (which will do for a sign-up):",
        *(visible(f"  {need.variables}  {need.whose()}") for need in needs[:_LISTED]),
        *([f"  and {len(needs) - _LISTED:,} more that `samewire inspect` lists"] if len(needs) > _LISTED else []),
        f"to set them: {export_line(needs[:_LISTED])}",
    ]


class Credentials:
    """Asks the scripts for each credential once, when it is first to be sent."""

    def __init__(self, needs: Sequence[Need], vault: Vault, scripts: Scripts, settings: ReplaySettings) -> None:
        self._vault, self._scripts, self._target = vault, scripts, settings.target.rstrip("/")
        # An AWS key is no use without its secret half, so only the variables can supply it.
        self._unasked = {need.tag_id: need for need in needs if need.kind != "aws" and not vault.knows(need.tag_id)}
        self._given_headers = {name.lower() for name, _ in settings.header}
        self._found: set[str] = set()

    async def obtain(self, live: Event) -> tuple[str, ...]:
        """Gives the vault a value for each credential in an event, if it can. Returns the tag ids that have one."""
        if not self._unasked and not self._found:
            return ()
        tag_ids = dict.fromkeys(tag.id for tag in tags_in(live.text()))
        for tag_id in tag_ids:
            need = self._unasked.pop(tag_id, None)
            if need and await self._find(need, live):
                self._found.add(tag_id)
        return tuple(tag_id for tag_id in tag_ids if tag_id in self._found)

    async def _find(self, need: Need, live: Event) -> bool:
        if self._vault.knows(need.tag_id) or self._is_overridden(need):  # it has just been minted, or is not sent
            return True
        asked = ScriptNeed(self._target, need.step, need.where, need.variable, _claims(live, need.tag_id))
        value = await self._scripts.secret(asked)
        if value is not None:
            self._vault.supply(need.tag_id, value)
        return value is not None

    def _is_overridden(self, need: Need) -> bool:
        """Whether `--header` replaces the header that holds the credential."""
        part, _, name = need.where.partition(" ")
        header = {"header": name, "cookie": "cookie"}.get(part)
        return header in self._given_headers


def _claims(event: Event, tag_id: str) -> dict[str, Any] | None:
    """Returns the recorded claims of a JWT. A claim that was itself a secret is a tag."""
    try:
        claims = json.loads(event.claims[tag_id])["claims"]
    except (KeyError, TypeError, ValueError):
        return None
    return claims if isinstance(claims, dict) else None


class CookieJar:
    """Keeps the cookies that the candidate sets, as one browser would, for steps whose own an imported file lacks.

    It holds tags, like the trace. Domains and `Secure` do not count, since every step goes to the one candidate.
    """

    def __init__(self) -> None:
        self._cookies: dict[tuple[str, str], str] = {}  # `name=value`, by path and name

    def keep(self, response: Redacted, path: str) -> None:
        """Stores the cookies that were set in the answer to a request for `path`."""
        for header in response.header_values("set-cookie"):
            cookie, _, rest = header.partition(";")
            attributes = {name.lower(): value for name, value in cookie_pairs(rest)}
            scope = attributes.get("path") or path.rpartition("/")[0] or "/"
            key = scope, cookie.partition("=")[0].strip()
            self._cookies[key] = cookie.strip()
            if _has_expired(attributes, response.time):
                del self._cookies[key]

    def added_to(self, request: Redacted, path: str) -> Redacted:
        """Adds the cookies for `path`. One that the request still has stays, unless the candidate set its name."""
        fitting = [(scope, name) for scope, name in self._cookies if f"{path}/".startswith(f"{scope.rstrip('/')}/")]
        if not fitting:
            return request
        fitting.sort(key=lambda key: -len(key[0]))  # the longest path first, as a browser sends them
        names = {name for _, name in fitting}
        own = [each.strip() for header in request.header_values("cookie") for each in header.split(";")]
        cookies = [self._cookies[key] for key in fitting] + [each for each in own if each.split("=")[0] not in names]
        return request.replace(headers=(*request.without_headers("cookie").headers, ("Cookie", "; ".join(cookies))))


def _has_expired(attributes: dict[str, str], now: float) -> bool:
    if "max-age" in attributes:
        return bool(re.fullmatch(r"0+|-\d+", attributes["max-age"]))
    expires = parse_time(attributes.get("expires", ""))
    return expires is not None and expires.seconds <= now
