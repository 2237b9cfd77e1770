"""What the operator reads when the recorder stops."""

from collections.abc import Mapping
from pathlib import Path

from samewire.capture import Reader
from samewire.logs import Logger
from samewire.model.errors import Unverified
from samewire.vault import Vault

LISTED = 20  # secrets
_READ_AT_THE_END = 4 << 20  # bytes; a larger capture would keep the recorder from stopping at once


def log_summary(log: Logger, path: Path, counts: Mapping[str, int], escapes: Mapping[str, int], vault: Vault) -> None:
    """Logs how much was recorded, what the capture lacks, and what a replay will need."""
    log.info(f"stopped recording to {path}", **counts)
    for reason, times in escapes.items():
        log.warning(f"the capture is best-effort: {reason}", times=times)
    _log_needs(log, path)
    if rules := vault.keep_rules():
        log.info("some secrets may be ids, which replay must send as they are; if so, pass --redact a file with:")
        log.info("  everywhere:")
        for rule in rules:
            log.info(f"    {rule}")


def _log_needs(log: Logger, path: Path) -> None:
    """A credential is named after its step, which only the whole file tells: earlier runs may have written to it."""
    from samewire.judge.plan import make_plan  # not before the end, since a recorder has to start quickly

    try:
        needs = make_plan(Reader(path)).needs if path.stat().st_size <= _READ_AT_THE_END else None
    except (OSError, Unverified):
        return
    if needs is None:
        log.info(f"`samewire inspect {path}` lists the secrets that a replay needs")
        return
    if needs:
        log.info("clients used secrets that the daemon never issued; replay sends stand-ins, unless you set:")
    for need in needs[:LISTED]:
        log.info(f"  {need.variables} for {need.whose()}")
    if len(needs) > LISTED:
        log.info(f"  and {len(needs) - LISTED} more: see `samewire inspect {path}`")
