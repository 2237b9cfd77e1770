"""Finds real values for the credentials that the capture never issued: in variables, in `--header`, or by a script."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from samewire.events import Event
from samewire.model.lazy import regex
from samewire.model.needs import Need
from samewire.model.tags import tags_in, variable
from samewire.replayer.scripts import ScriptNeed, Scripts
from samewire.settings import ReplaySettings
from samewire.vault import Vault

_READABLE_NAME = regex(r"step_[0-9]+_\w+")


def by_tag_id(supplied: Mapping[str, str], needs: Sequence[Need]) -> dict[str, str]:
    """Files the secrets that variables supply under the ids of their tags. A variable may have either name."""
    tag_ids = {need.name: need.tag_id for need in needs}
    return {tag_ids.get(name, name): value for name, value in supplied.items()}


def misnamed(supplied: Mapping[str, str], needs: Sequence[Need]) -> list[str]:
    """Warns of each variable that is named after a step, but fits no credential there."""
    known = {need.name for need in needs}
    return [
        f"{variable(name)} names no credential of this capture; `samewire inspect` lists those that do"
        for name in supplied
        if _READABLE_NAME.fullmatch(name) and name not in known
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
        """Gives the vault what can be had for an event's credentials. Returns the ids of all that are no stand-ins."""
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
