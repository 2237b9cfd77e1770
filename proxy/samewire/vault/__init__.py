"""Takes the secrets out of an event, and puts them in again. It is the only holder of plain secrets.

- `store/` holds the secrets that were met so far, and finds them again in a text.
- `find/` finds the secrets in one event: by their names, their formats and their looks, and because they are known.
- `tag/` puts a tag in the place of each. At replay it also sees to it that the tags stand where the capture has them.
- `looks` and `cards` tell what a value is from the value alone.
- `fill` is the way back: it puts a live secret, or a stand-in, in the place of each tag.

A new token format is a row in `find/formats.py`, and a new secret name is a line in the shipped `redact.yaml`. Older
captures need nothing for either: see `find/readable.py`.
"""

from samewire.vault.store.secrets import supplied_secrets
from samewire.vault.vault import Vault

__all__ = ["Vault", "supplied_secrets"]
