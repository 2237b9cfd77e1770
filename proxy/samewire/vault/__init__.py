"""Event -> redacted event, and back. The only holder of plain secrets."""

from samewire.vault.store import supplied_secrets
from samewire.vault.vault import Vault

__all__ = ["Vault", "supplied_secrets"]
