"""Turns an event into a redacted event, and back. It is the only holder of plain secrets.

An event goes through these modules, from `vault` on:

1. `redacting` runs the passes. `screen`, `sieve`, `shortcut` and `assets` decide which parts are worth decoding.
2. `search` walks those parts. It asks `names`, `prose`, `tables`, `commands`, `cookies` and `credentials` what a
   value is called, and `formats`, `looks` and `ids` what it looks like.
3. `findings` adds the secrets that are `known` from the `store` and its `index`; `placement` adds those that the
   capture points to.
4. `hits` makes the tags. `claims` keeps what a JWT says, and `needs` notes who brought a secret.

`filling` is the way back, with `standins` for what nobody supplied. `recognition` joins what several runs knew.
"""

from samewire.vault.store import supplied_secrets
from samewire.vault.vault import Vault

__all__ = ["Vault", "supplied_secrets"]
